"""Answering files: one process, or several that each read the file and answer every Nth chunk."""

import multiprocessing
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle, islice
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from streamer.errors import StreamerError
from streamer.formats.assembly import assemble
from streamer.formats.files import read_chunks
from streamer.pipeline.answers import Answerer

Render = Callable[[list[bytes]], bytes]
Chunk = tuple[bytes, int]  # its rendered results, and how many are refusals
PIPE_BYTES = 1 << 20  # room for a few chunks, so that a worker that is ahead need not wait for its turn


class _Source(msgspec.Struct, gc=False):
    file: str
    line: int


def answer_file(answerer: Answerer, path: str, render: Render, workers: int = 1) -> Iterator[Chunk]:
    """In input order. A pipe can be read only once, so it gets one process."""
    if workers == 1 or path == "-" or not (Path(path).is_file() or Path(path).is_dir()):
        yield from _answer_share(answerer, path, render, 0, 1)
        return
    answerer.check()  # the kernels are loaded once, before forking
    context = multiprocessing.get_context("fork")
    pipes, processes = [], []
    try:
        for share in range(workers):
            ours, theirs = context.Pipe(duplex=False)
            _widen(ours)
            pipes.append(ours)
            chunks = _answer_share(answerer, path, render, share, workers)
            processes.append(context.Process(target=_send_all, args=(chunks, theirs, pipes), daemon=True))
            processes[-1].start()
            theirs.close()
        for pipe in cycle(pipes):
            try:
                message = pipe.recv()
            except EOFError:
                raise StreamerError(
                    f"{path}: a worker process died; the records after this point have no result"
                ) from None
            if isinstance(message, StreamerError):
                raise message
            if message is None:
                return
            yield message
    finally:
        for process in processes:
            process.kill()
            process.join()


def _widen(pipe: Connection) -> None:
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):  # over the system's limit, the pipe keeps its size
            fcntl.fcntl(pipe.fileno(), fcntl.F_SETPIPE_SZ, PIPE_BYTES)


def _answer_share(answerer: Answerer, path: str, render: Render, share: int, shares: int) -> Iterator[Chunk]:
    name = path.encode(errors="surrogateescape").decode(errors="replace")
    for entries in islice(read_chunks(path, answerer.options), share, None, shares):
        started = time.time()
        records = assemble(entries)
        answers = answerer.answer(records, [_Source(name, line) for line in records.lines], started)
        yield render(answers.results), len(answers.refusals)


def _send_all(chunks: Iterator[Chunk], pipe: Connection, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # with the reading ends closed, it ends when its parent does
    for other in inherited:
        other.close()
    try:
        for chunk in chunks:
            pipe.send(chunk)
        pipe.send(None)
    except StreamerError as error:
        pipe.send(error)
