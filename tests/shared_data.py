"""Public data sets lie beside the checkout, not in it. A test that needs one is skipped where it is absent."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared(name):
    path = ROOT / name
    if not path.exists():
        pytest.skip(f"the public data file {name} is not in ../shared/data")
    return path
