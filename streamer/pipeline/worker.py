"""The worker processes. One template process loads and warms a model, then forks a worker whenever it is asked.

So kernels are compiled once, workers share the model's memory, and a lost worker is replaced in milliseconds.
"""

import ctypes
import faulthandler
import gc
import os
import resource
import signal
import socket
import sys
import traceback
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn, TypeVar

import msgspec
import psutil

from streamer.errors import StreamerError
from streamer.pipeline.worker_protocol import (
    LENGTH,
    Deferred,
    Failure,
    Job,
    Loaded,
    ModelInfo,
    Outcome,
    Setup,
    Started,
    framed,
)

if TYPE_CHECKING:
    from streamer.formats.records import Records
    from streamer.pipeline.answers import Answerer

# A short message can still hold a large graph: it may be compressed, or name nodes that have no edges.
LARGE_NODES = 4096
LARGE_EDGES = 50_000
_PR_SET_PDEATHSIG = 1
_KNOWN_GOOD = Job([b'{"edges": [[0, 1]]}'], ["application/json"], [None], [0.0], small_only=False)

Message = TypeVar("Message")


class _Channel:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.setblocking(True)

    def send(self, message: object) -> None:
        self.socket.sendall(b"".join(framed(message)))

    def receive(self, kind: type[Message]) -> Message:
        (size,) = LENGTH.unpack(self._read(LENGTH.size))
        return msgspec.msgpack.decode(self._read(size), type=kind)

    def _read(self, size: int) -> bytes:
        data = self.socket.recv(size, socket.MSG_WAITALL)
        while len(data) < size:
            more = self.socket.recv(size - len(data), socket.MSG_WAITALL)
            if not more:
                raise EOFError
            data += more
        return data

    def fail(self, error: Exception) -> NoReturn:
        cause = str(error) if isinstance(error, StreamerError) else "".join(traceback.format_exception(error))
        with suppress(OSError):
            self.send(Failure(cause))
        os._exit(1)


def _die_with(parent: int) -> None:
    """A closed socket ends an idle process. On Linux this also ends one that is deep in a computation."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(0)


def _limit_memory(allowance: int) -> None:
    """Past its allowance a worker gets MemoryError, where the kernel would end the whole container."""
    if sys.platform == "linux":
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        limit = psutil.Process().memory_info().data + allowance
        resource.setrlimit(resource.RLIMIT_DATA, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard))


class _HasLargeGraphs(Exception):
    pass


def _admit_small(records: "Records") -> None:
    batch = records.batch
    if len(batch.node_labels) > LARGE_NODES or len(batch.indices) > 2 * LARGE_EDGES:
        nodes, edges = batch.node_counts, batch.edge_counts
        large = ((nodes > LARGE_NODES) | (edges > LARGE_EDGES)).nonzero()[0]
        if len(large):
            readable = [position for position in range(len(records)) if position not in records.refusals]
            raise _HasLargeGraphs({readable[graph]: int(nodes[graph] + edges[graph]) for graph in large})


def _answer(answerer: "Answerer", job: Job) -> Outcome | Deferred:
    admit = _admit_small if job.small_only else None
    try:
        answers = answerer.answer_messages(job.values, job.content_types, job.sources, job.arrivals, admit)
    except _HasLargeGraphs as found:
        return Deferred(*found.args)
    predictions = answers.predictions
    return Outcome(
        answers.results,
        {position: (refusal.code, refusal.message) for position, refusal in answers.refusals.items()},
        predictions.classes.tolist(),
        predictions.confidences.tolist(),
        predictions.in_domain.tolist(),
        predictions.methods.tolist(),
        predictions.nodes.tolist(),
        answers.stage_seconds,
    )


def _work(channel: _Channel, answerer: "Answerer", setup: Setup) -> NoReturn:
    try:
        _limit_memory(setup.memory_bytes)
        answerer.check()
        _answer(answerer, _KNOWN_GOOD)  # the model may refuse it, but reading it must not fail
        channel.send(Started(os.getpid()))
        while True:
            channel.send(_answer(answerer, channel.receive(Job)))
    except Exception as error:
        channel.fail(error)


def _load(setup: Setup) -> tuple["Answerer", ModelInfo]:
    from streamer.model.storage import parse_model
    from streamer.pipeline.answers import Answerer
    from streamer.spectral.methods import METHODS

    model = parse_model(setup.model, setup.origin)
    answerer = Answerer(model, setup.options)
    answerer.warm()
    return answerer, ModelInfo(model.name, model.version, list(model.classes), list(METHODS), str(model.expects))


def _run_template(descriptor: int, parent: int) -> NoReturn:
    # A terminal or systemd signals the whole process group; the pool alone decides when workers stop.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    _die_with(parent)
    faulthandler.enable()
    control = _Channel(descriptor)
    try:
        setup = control.receive(Setup)
        answerer, model = _load(setup)
        setup.model = b""
        gc.freeze()  # or each worker's collector would touch, and so copy, every shared page
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the workers
        control.send(Loaded(model))
        template = os.getpid()
        while descriptors := socket.recv_fds(control.socket, 1, 1)[1]:
            if os.fork() == 0:
                control.socket.close()
                _die_with(template)
                _work(_Channel(descriptors[0]), answerer, setup)
            os.close(descriptors[0])
    except Exception as error:
        control.fail(error)
    with suppress(ChildProcessError):
        os.wait()
    os._exit(0)


if __name__ == "__main__":
    _run_template(int(sys.argv[1]), int(sys.argv[2]))
