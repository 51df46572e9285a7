import json

import pytest
from click.testing import CliRunner

from streamer.cli import main
from tests.examples import labelled_messages


@pytest.fixture(scope="session")
def run():
    """Runs the command in this process, where the kernels are already loaded."""

    def invoke(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def shapes_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("shapes") / "shapes.jsonl"
    path.write_text("".join(json.dumps(message) + "\n" for message in labelled_messages(90)))
    return path


@pytest.fixture(scope="session")
def shapes_model(run, shapes_file):
    path = shapes_file.with_suffix(".model")
    run("train", shapes_file, "--out", path)
    return path
