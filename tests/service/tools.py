import os
import shutil

import pytest

from ops.kafka.broker import missing_tools


def skip_outside_ci(reason):
    """In CI a missing tool is a failure: a skip there would hide that nothing was tested."""
    if reason:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def need_kafka():
    skip_outside_ci(missing_tools())


def need(program):
    skip_outside_ci(None if shutil.which(program) else f"{program} is not on PATH")
