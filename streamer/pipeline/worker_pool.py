"""One model's worker processes, as an event loop sees them."""

import asyncio
import os
import socket
import sys
from contextlib import suppress
from typing import Any

import msgspec
import psutil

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

FORK_SECONDS = 30
WATCH_SECONDS = 0.5
LINGER_SECONDS = 1.0
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_decode = msgspec.msgpack.Decoder(Outcome | Deferred | Failure | Loaded | Started).decode


class WorkerLost(Exception):
    """A worker died, raised or hung while it had a job."""

    def __init__(self, cause: str, *, hung: bool = False) -> None:
        super().__init__(cause)
        self.hung = hung


class NoWorker(Exception):
    """The model does not load, or a new worker cannot answer a known-good graph. No record is to blame."""


class _Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def over(cls, end: socket.socket) -> "_Channel":
        return cls(*await asyncio.open_unix_connection(sock=end, limit=4 << 20))

    async def exchange(self, message: object = None) -> Any:
        """Sends the message, if there is one, and returns the next that comes. A dead process gives a Failure."""
        try:
            if message is not None:
                if self.closed:
                    raise EOFError
                self._writer.writelines(framed(message))
            (size,) = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
            return _decode(await self._reader.readexactly(size))
        except (EOFError, OSError):
            return Failure("the process was killed or crashed")

    @property
    def closed(self) -> bool:
        return self._reader.at_eof() or self._writer.is_closing()

    def close(self) -> None:
        if not self._writer.is_closing():
            self._writer.transport.abort()


class _Worker:
    def __init__(self, channel: _Channel, pid: int) -> None:
        self.channel = channel
        self._process = psutil.Process(pid)
        self._timer: asyncio.TimerHandle | None = None
        self._hung = False

    async def answer(self, job: Job, limit: float) -> Outcome | Deferred:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(WATCH_SECONDS, self._look, limit, None)
        try:
            reply: Outcome | Deferred | Failure = await self.channel.exchange(job)
        finally:
            self._timer.cancel()
        if isinstance(reply, Failure):
            raise WorkerLost(f"no answer after {limit:g} s" if self._hung else reply.cause, hung=self._hung)
        return reply

    def _look(self, left: float, earlier: float | None) -> None:
        """Charges the CPU time used, or the whole interval if none was: a busy machine makes no record a hang."""
        with suppress(psutil.Error):
            used = sum(self._process.cpu_times()[:2])
            left -= 0 if earlier is None else (used - earlier or WATCH_SECONDS)
            if left > 0:
                self._timer = asyncio.get_running_loop().call_later(WATCH_SECONDS, self._look, left, used)
            else:
                self._hung = True
                self._process.kill()

    def kill_unless_used(self, seconds: float) -> None:
        self._timer = asyncio.get_running_loop().call_later(seconds, self.kill)

    def kill(self) -> None:
        with suppress(psutil.Error):
            self._process.kill()
        self.channel.close()


class WorkerPool:
    """Forks as many workers as it is given jobs at once. Whatever process dies is replaced when next needed."""

    model: ModelInfo

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._template: asyncio.subprocess.Process | None = None
        self._control: socket.socket | None = None
        self._forking = asyncio.Lock()
        self._idle: list[_Worker] = []
        # The allocator keeps what a large graph needed. So those have workers of their own, which soon end.
        self._idle_after_large: list[_Worker] = []
        self._jobs = 0
        self.loads = 0  # how often the template process has been started

    async def start(self, workers: int) -> None:
        """Loads the model and warms its kernels, however long that takes. Raises NoWorker."""
        try:
            for _ in range(workers):
                self._idle.append(await self._fork())
        except BaseException:
            await self.close()
            raise

    async def answer(self, job: Job, limit: float, *, fresh: bool = False) -> Outcome | Deferred:
        """Raises WorkerLost, also after `limit` seconds of computing, or NoWorker. Cancelling kills the worker."""
        self._jobs += 1
        worker, idle = None, self._idle if job.small_only else self._idle_after_large
        try:
            worker = (None if fresh else _take(idle)) or await self._fork()
            reply = await worker.answer(job, limit)
            if not fresh:
                idle.append(worker)
                if not job.small_only:
                    worker.kill_unless_used(LINGER_SECONDS)
                worker = None
            return reply
        finally:
            self._jobs -= 1
            if worker is not None:
                worker.kill()

    async def check(self) -> None:
        """Raises NoWorker unless a new worker answers a known-good graph."""
        self._jobs += 1
        try:
            (await self._fork()).kill()
        finally:
            self._jobs -= 1

    async def retire(self) -> None:
        """Closes the pool when its jobs are done."""
        try:
            while self._jobs:
                await asyncio.sleep(0.1)
        finally:
            await self.close()

    async def close(self) -> None:
        for idle in (self._idle, self._idle_after_large):
            while idle:
                idle.pop().kill()
        template, self._template = self._template, None
        if self._control is not None:
            self._control.close()
            self._control = None
        if template is not None:
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(template.wait(), 0.5)
            finally:
                with suppress(ProcessLookupError):
                    template.kill()

    async def _fork(self) -> _Worker:
        async with self._forking:
            try:
                if self._control is None or self._template is None or self._template.returncode is not None:
                    await self._start_template()
                assert self._control is not None
                ours, theirs = socket.socketpair()
                with theirs:
                    channel = await _Channel.over(ours)
                    socket.send_fds(self._control, [b"!"], [theirs.fileno()])
            except OSError as error:
                raise NoWorker(str(error)) from error
        worker = None
        try:
            async with asyncio.timeout(FORK_SECONDS):
                reply = await channel.exchange()
            if not isinstance(reply, Started):
                raise NoWorker(reply.cause)
            worker = _Worker(channel, reply.pid)
            return worker
        except psutil.Error:
            raise NoWorker("a new worker died at once") from None
        except TimeoutError:
            await self.close()  # a worker that never gave its pid ends with its template
            raise NoWorker(f"a new worker was not ready in {FORK_SECONDS} s") from None
        finally:
            if worker is None:
                channel.close()

    async def _start_template(self) -> None:
        await self.close()
        self.loads += 1
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._template = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "streamer.pipeline.worker", str(theirs.fileno()), str(os.getpid())),
                pass_fds=[theirs.fileno()],
                stdin=asyncio.subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD,
            )
            theirs.close()
            channel = await _Channel.over(ours.dup())
            try:
                reply = await channel.exchange(self._setup)
            finally:
                channel.close()
            if not isinstance(reply, Loaded):
                raise NoWorker(reply.cause)
            self._control = ours.dup()
        self.model = reply.model


def _take(idle: list[_Worker]) -> _Worker | None:
    while idle:
        worker = idle.pop()
        if not worker.channel.closed:
            return worker
        worker.kill()
    return None
