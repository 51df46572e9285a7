"""Gives chunks to workers: small records in batches, large ones in a slow lane, suspects one at a time."""

import asyncio
import time
from collections import deque
from collections.abc import Container, Iterator

import structlog
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from streamer.errors import Refusal
from streamer.pipeline.results import refused
from streamer.pipeline.worker_pool import NoWorker, WorkerLost, WorkerPool
from streamer.pipeline.worker_protocol import Deferred, Job, Outcome
from streamer.service.internals import GarbledRecord, Record
from streamer.service.ledger import Chunk, Ledger
from streamer.service.messages import Source, content_type
from streamer.service.metrics import Metrics
from streamer.service.settings import Settings

JOB_RECORDS = 1024
JOB_BYTES = 512 << 10
SLOW_BYTES = 256 << 10
FAST_SECONDS = 5.0  # of computing; a job of small records that takes longer is taken apart
STRIKES = 3
WORK_BYTES_PER_BYTE = 40  # a worker's peak for a large graph, over the size of its message
JSON_BYTES_PER_ITEM = 12  # for a node or an edge

log = structlog.get_logger()
_size_of = DefaultRecordBatchBuilder.size_of


class Scheduler:
    """At most `workers` jobs run in either lane and one more in all, so neither lane can shut the other out."""

    pool: WorkerPool

    def __init__(self, settings: Settings, workers: int, work_bytes: int, metrics: Metrics) -> None:
        self._settings, self.workers, self.work_bytes, self._metrics = settings, workers, work_bytes, metrics
        self._fast: deque[Chunk] = deque()
        self._slow: deque[Chunk] = deque()
        self._fast_bytes = self._fast_records = 0
        self._fast_jobs: set[asyncio.Task[None]] = set()
        self._slow_jobs: dict[asyncio.Task[None], int] = {}  # with the memory that each was admitted against
        self.has_room = asyncio.Event()
        self.has_room.set()
        self.broken: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def fast_lane_idle(self) -> bool:
        return not self._fast and not self._fast_jobs

    @property
    def slow_records(self) -> int:
        return len(self._slow) + len(self._slow_jobs)

    def admit(self, ledger: Ledger, records: list[Record], arrived: float) -> None:
        """Queues fetched records; `dispatch` starts them."""
        sizes = [_size_of(record.key, record.value, record.headers) for record in records]
        whole = Chunk(ledger, records, sizes, arrived)
        small = min(SLOW_BYTES, self._settings.max_message_bytes)
        parts = [(whole, False)]
        if max(sizes) > small or GarbledRecord in map(type, records):
            parts = whole.cut_out(at for at, size in enumerate(sizes) if size > small or _garbled(records[at]))
        for part, unusual in parts:
            for chunk in _bounded(part):
                ledger.add(chunk)
                if unusual and (refusal := self._refusal_unseen(chunk.records[0])):
                    _refuse(chunk, refusal)
                else:
                    self._queue(chunk, slow=unusual and chunk.sizes[0] > SLOW_BYTES)

    def dispatch(self) -> None:
        while self._slow and self._may_start(len(self._slow_jobs)):
            need = self._memory_needed(self._slow[0])
            if self._slow_jobs and sum(self._slow_jobs.values()) + need > self.work_bytes:
                break
            self._slow_jobs[self._start([self._slow.popleft()])] = need
        while self._fast and self._may_start(len(self._fast_jobs)):
            self._fast_jobs.add(self._start(self._next_batch()))
        ahead = 2 * self.workers
        if self._fast_records < ahead * JOB_RECORDS and self._fast_bytes < ahead * JOB_BYTES:
            self.has_room.set()
        else:
            self.has_room.clear()

    def drop_all(self) -> None:
        """Forgets every chunk and stops the workers that have one."""
        for task in (*self._fast_jobs, *self._slow_jobs):
            task.cancel()
        for pending in (self._fast, self._slow, self._fast_jobs, self._slow_jobs):
            pending.clear()
        self._fast_bytes = self._fast_records = 0
        self.has_room.set()

    def _refusal_unseen(self, record: Record) -> Refusal | None:
        size, limit = len(record.value or b""), self._settings.max_message_bytes
        if size > limit:
            return Refusal("too_large", f"the message has {size:,} bytes; --max-message-bytes is {limit:,}")
        return Refusal("invalid_header", "the name of a header is not UTF-8") if _garbled(record) else None

    def _memory_needed(self, chunk: Chunk) -> int:
        if chunk.strikes is not None:  # on trial, so with no other large graph beside it
            return self.work_bytes
        return WORK_BYTES_PER_BYTE * max(chunk.sizes[0], JSON_BYTES_PER_ITEM * chunk.graph_size)

    def _may_start(self, running_in_lane: int) -> bool:
        return running_in_lane < self.workers and len(self._fast_jobs) + len(self._slow_jobs) <= self.workers

    def _queue(self, chunk: Chunk, *, slow: bool, first: bool = False) -> None:
        if slow:
            chunk.ledger.mark_slow(chunk)
            self._slow.append(chunk)
            return
        (self._fast.appendleft if first else self._fast.append)(chunk)
        self._fast_records += len(chunk.records)
        self._fast_bytes += sum(chunk.sizes)

    def _next_batch(self) -> list[Chunk]:
        """Whatever is waiting, up to a limit: batches grow with load, and nothing waits for one to fill."""
        chunks: list[Chunk] = []
        records = size = 0
        while self._fast and records < JOB_RECORDS and size < JOB_BYTES:
            if chunks and (chunks[0].suspect or self._fast[0].suspect):
                break
            chunks.append(self._fast.popleft())
            records += len(chunks[-1].records)
            size += sum(chunks[-1].sizes)
        self._fast_records -= records
        self._fast_bytes -= size
        return chunks

    def _start(self, chunks: list[Chunk]) -> "asyncio.Task[None]":
        task = asyncio.create_task(self._run(chunks))
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: "asyncio.Task[None]") -> None:
        self._fast_jobs.discard(task)
        self._slow_jobs.pop(task, None)
        if not task.cancelled() and (error := task.exception()) and not self.broken.done():
            self.broken.set_exception(error)
        self.dispatch()

    async def _run(self, chunks: list[Chunk]) -> None:
        pool, first = self.pool, chunks[0]
        limit = self._settings.record_timeout if first.slow else min(self._settings.record_timeout, FAST_SECONDS)
        started, loads = time.time(), pool.loads
        try:
            try:
                reply = await pool.answer(_job(chunks), limit, fresh=first.strikes is not None)
            except WorkerLost as loss:
                self._metrics.worker_failures.add("hang" if loss.hung else "crash")
                log.warning("a worker was lost; its records are tried again", cause=str(loss))
                await self._after_loss(chunks, loss, pool, loads)
                return
        except NoWorker as error:
            self._metrics.worker_failures.add("start")
            log.error("cannot start a worker; trying again", cause=str(error))
            await asyncio.sleep(1)
            self._queue_again(chunks)
            return
        if isinstance(reply, Deferred):
            parts = _take_apart(chunks, reply.sizes)
            for part, position in zip((part for part, alone in parts if alone), sorted(reply.sizes), strict=True):
                part.graph_size = reply.sizes[position]
                self._queue(part, slow=True)
            self._queue_again([part for part, alone in parts if not alone])
        else:
            self._metrics.computed(pool.model, chunks, started, reply)
            _hand_out(chunks, reply)

    def _queue_again(self, chunks: list[Chunk]) -> None:
        for chunk in reversed(chunks):
            self._queue(chunk, slow=chunk.slow, first=True)

    async def _after_loss(self, chunks: list[Chunk], loss: WorkerLost, pool: WorkerPool, loads: int) -> None:
        chunk = chunks[0]
        count = sum(len(each.records) for each in chunks)
        if count > 1:
            suspects = [part for part, _ in _take_apart(chunks, range(count))]
            for suspect in suspects:
                suspect.suspect = True
            self._queue_again(suspects)
            return
        if chunk.strikes is None:
            chunk.strikes = 0
        elif pool is self.pool:
            await pool.check()
            chunk.strikes += pool.loads == loads  # else the template process died, and took the worker with it
        if chunk.strikes < STRIKES:
            self._queue(chunk, slow=True)
            return
        if loss.hung:
            refusal = Refusal("timeout", f"no result after --record-timeout {self._settings.record_timeout:g} s")
        elif "MemoryError" in str(loss):
            refusal = Refusal("out_of_memory", f"the graph needs more than the {self.work_bytes >> 20:,} MiB for work")
        else:
            refusal = Refusal("worker_crash", f"the record killed a fresh worker {STRIKES} times")
        ledger = chunk.ledger
        log.error("gave up on a record", code=refusal.code, partition=ledger.partition, offset=chunk.records[0].offset)
        _refuse(chunk, refusal)


def _garbled(record: Record) -> bool:
    return isinstance(record, GarbledRecord)


def _bounded(chunk: Chunk) -> Iterator[Chunk]:
    """Parts of about half a job, so that two of them fill one."""
    count = len(chunk.records)
    if count == 1 or (count <= JOB_RECORDS // 2 and sum(chunk.sizes) <= JOB_BYTES // 2):
        yield chunk
        return
    for half in (slice(count // 2), slice(count // 2, count)):
        yield from _bounded(Chunk(chunk.ledger, chunk.records[half], chunk.sizes[half], chunk.arrived))


def _take_apart(chunks: list[Chunk], positions: Container[int]) -> list[tuple[Chunk, bool]]:
    """Cuts the records at these positions of a job out of its chunks, in their ledgers too."""
    parts: list[tuple[Chunk, bool]] = []
    start = 0
    for chunk in chunks:
        own = chunk.cut_out(at for at in range(len(chunk.records)) if start + at in positions)
        chunk.ledger.replace(chunk, [part for part, _ in own])
        parts += own
        start += len(chunk.records)
    return parts


def _job(chunks: list[Chunk]) -> Job:
    job = Job([], None, [], [], small_only=not chunks[0].slow)
    types: list[str | None] = []
    for chunk in chunks:
        topic, partition, records = chunk.ledger.topic, chunk.ledger.partition, chunk.records
        job.values += [record.value for record in records]
        job.sources += [Source(topic, partition, record.offset) for record in records]
        job.arrivals += [chunk.arrived] * len(records)
        types += [content_type(headers) if (headers := record.headers) else None for record in records]
    job.content_types = types if any(types) else None
    return job


def _hand_out(chunks: list[Chunk], outcome: Outcome) -> None:
    start = 0
    for chunk in chunks:
        stop = start + len(chunk.records)
        refusals = {at - start: Refusal(*cause) for at, cause in outcome.refusals.items() if start <= at < stop}
        chunk.ledger.answer(chunk, outcome.results[start:stop], refusals)
        start = stop


def _refuse(chunk: Chunk, refusal: Refusal) -> None:
    source = Source(chunk.ledger.topic, chunk.ledger.partition, chunk.records[0].offset)
    chunk.ledger.answer(chunk, [refused(None, refusal, source)], {0: refusal})
