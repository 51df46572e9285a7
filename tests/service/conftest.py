import os
from contextlib import ExitStack
from pathlib import Path

import networkx as nx
import pytest

import streamer
from ops.kafka.broker import Cluster
from tests.service.harness import Service, Streams
from tests.service.tools import need_kafka


@pytest.fixture(scope="package")
def kafka():
    need_kafka()
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def streams(kafka):
    return Streams(kafka.address)


def train(path, names):
    graphs = [shape(nodes) for nodes in range(5, 25) for shape in (nx.cycle_graph, nx.star_graph)]
    streamer.GraphClassifier().fit(graphs, names * 20).save(path)
    return path


@pytest.fixture(scope="package")
def model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("models") / "shapes.model", ["ring", "star"])


@pytest.fixture(scope="package")
def other_model(tmp_path_factory):
    """It takes the same input, and its labels show which model made a result."""
    return train(tmp_path_factory.mktemp("models") / "renamed.model", ["cycle", "hub"])


@pytest.fixture
def serve(model):
    """Starts daemons that are killed when the test ends. Their logs are shown if it fails."""
    with ExitStack() as stack:

        def start(streams, *options, model=model, env=None):
            service = stack.enter_context(Service(streams, model, *options, env=env))
            stack.callback(lambda: print(service.log[-6000:]))
            return service

        yield start


@pytest.fixture
def faulty(tmp_path):
    """The environment in which workers misbehave on request: see faulty/sitecustomize.py."""
    paths = filter(None, [str(Path(__file__).with_name("faulty")), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(paths), "FAULT_FOLDER": str(tmp_path)}


@pytest.fixture(params=[(), ("--exactly-once",)], ids=["at-least-once", "exactly-once"])
def delivery(request):
    return request.param
