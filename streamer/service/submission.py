"""Sends a stream of messages through the client, and reports each outcome in the order of sending."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import NamedTuple

import uvloop

from streamer.errors import Refusal, StreamerError
from streamer.formats.files import Message
from streamer.service.client import Client

UNANSWERED = 20_000  # sending waits for the service once it is this far ahead
READ_AHEAD = 1024
LARGE_BYTES = 64 << 10
NOTICE_SECONDS = 5.0


class Origin(NamedTuple):
    file: str
    line: int
    id: str | int | None


Report = Callable[[Origin, bytes | Refusal], None]
_Pending = tuple[Origin, "asyncio.Future[bytes] | Refusal"]


class Submission:
    """Reading may block on a pipe, so it stays in the caller's thread, and Kafka gets a thread of its own."""

    def __init__(self, client: Client, report: Report, on_wait: Callable[[str | None], None]) -> None:
        """`on_wait` is called whenever there is nothing to report for now; with a notice, if that lasts."""
        self._client, self._report, self._on_wait = client, report, on_wait
        self._read: deque[tuple[str, Message] | None] = deque()
        self._outcome: Future[None] = Future()

    def send_all(self, messages: Iterable[tuple[str, Message]]) -> None:
        """If reading fails, what was read before is still sent and reported."""
        threading.Thread(target=self._talk_to_kafka, daemon=True).start()
        try:
            for item in messages:
                self._read.append(item)
                # Large ones do not pile up.
                self._wait_until_fewer(1 if len(item[1].value) > LARGE_BYTES else READ_AHEAD)
        except StreamerError:
            self._finish()
            raise
        self._finish()

    def _finish(self) -> None:
        self._read.append(None)
        self._outcome.result()

    def _wait_until_fewer(self, count: int) -> None:
        while len(self._read) >= count and not self._outcome.done():
            wait([self._outcome], 0.002)
        if self._outcome.done():  # only a fault ends the other thread this early
            self._outcome.result()

    def _talk_to_kafka(self) -> None:
        try:
            self._outcome.set_result(uvloop.run(self._run()))
        except BaseException as error:
            self._outcome.set_exception(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)

    async def _run(self) -> None:
        pending: asyncio.Queue[_Pending | None] = asyncio.Queue(UNANSWERED)
        async with self._client, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._send(pending))
            while item := await self._next(pending):
                origin, outcome = item
                self._report(origin, outcome if isinstance(outcome, Refusal) else await self._await(outcome))

    async def _send(self, pending: "asyncio.Queue[_Pending | None]") -> None:
        while True:
            while not self._read:
                await asyncio.sleep(0.002)
            item = self._read.popleft()
            if item is None:
                return await pending.put(None)
            file, message = item
            key = None if message.id is None else str(message.id).encode(errors="replace")
            outcome = message.refusal or await self._client.send(message.value, message.content_type, key)
            await pending.put((Origin(file, message.line, message.id), outcome))

    async def _next(self, pending: "asyncio.Queue[_Pending | None]") -> _Pending | None:
        if pending.empty():
            self._on_wait(None)
        return await pending.get()

    async def _await(self, outcome: "asyncio.Future[bytes]") -> bytes | Refusal:
        timeout = self._client.timeout
        if not outcome.done():
            self._on_wait(None)
            await asyncio.wait([outcome], timeout=min(timeout, NOTICE_SECONDS))
        if not outcome.done() and timeout > NOTICE_SECONDS:
            self._on_wait(self._client.silence(NOTICE_SECONDS))
            await asyncio.wait([outcome], timeout=timeout - NOTICE_SECONDS)
        if not outcome.done():
            raise StreamerError(f"{self._client.silence(timeout)} (--timeout waits longer)")
        try:
            return outcome.result()
        except Refusal as refusal:
            return refusal
