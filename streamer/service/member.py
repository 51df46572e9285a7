"""One membership of the consumer group: taking partitions over, reading them, committing, and handing them on."""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import structlog
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError, OffsetOutOfRangeError

from streamer.service import internals
from streamer.service.cluster import describe
from streamer.service.ledger import Ledger
from streamer.service.metrics import Metrics
from streamer.service.outbox import Outbox, TransactionalOutbox
from streamer.service.scheduler import JOB_RECORDS, Scheduler
from streamer.service.settings import Settings

OPEN_RECORDS = 20_000  # a partition with this many unacknowledged records is paused
OVERTAKING_RECORDS = 500_000  # and so is one that is read this far past its first unanswered record
COMMIT_SECONDS = 0.5
# A fetch and the job and write that follow cost the loop about 1 ms, however few records they carry. Back to back they
# fill a core at 1,000 records a second, and answer no sooner.
FETCH_GAP_SECONDS = 0.002
# The steps of handing partitions on. With leaving the group they fit the 10 s that a stop may take.
FINISH_SECONDS, FLUSH_SECONDS, LAST_COMMIT_SECONDS = 2.0, 3.0, 2.0

log = structlog.get_logger()


class Member(ConsumerRebalanceListener):
    """`run` ends only by raising or being cancelled. The next member starts from the committed offsets."""

    _consumer: AIOKafkaConsumer
    _tasks: asyncio.TaskGroup

    def __init__(
        self, settings: Settings, scheduler: Scheduler, metrics: Metrics, held_bytes: int, beat: Callable[[], None]
    ) -> None:
        self._settings, self._scheduler, self._metrics = settings, scheduler, metrics
        self._held_bytes, self._beat = held_bytes, beat
        self.ledgers: dict[TopicPartition, Ledger] = {}
        self._outboxes: list[Outbox] = []
        self._owning: list[asyncio.Task[None]] = []  # they end with the assignment
        self._reading: asyncio.Task[None] | None = None
        self._paused: set[TopicPartition] = set()
        self._committed: dict[TopicPartition, int] = {}
        self._generation = -1
        self._handing_on = asyncio.Lock()
        self._leaving = False

    @property
    def blocked(self) -> bool:
        return any(outbox.blocked for outbox in self._outboxes)

    async def run(self) -> None:
        session_ms = int(self._settings.session_timeout * 1000)
        self._consumer = AIOKafkaConsumer(
            **self._settings.connection.arguments(),
            group_id=self._settings.group,
            enable_auto_commit=False,
            auto_offset_reset="none",  # so that records lost to retention are noticed
            isolation_level="read_committed",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 3, 1000),
            rebalance_timeout_ms=30_000,
            request_timeout_ms=max(40_000, session_ms + 5000),
            fetch_max_wait_ms=self._settings.fetch_wait_ms,
            fetch_max_bytes=4 << 20,  # a larger record still comes, on its own
        )
        try:
            await self._consumer.start()
            internals.space_fetches(self._consumer, FETCH_GAP_SECONDS)
            async with asyncio.TaskGroup() as self._tasks:
                self._consumer.subscribe([self._settings.topics.input_topic], listener=self)
                self._reading = self._tasks.create_task(self._keep_reading())
                await asyncio.Future()
        finally:
            self._leaving = True
            await self._let_go()
            await internals.close_consumer(self._consumer)

    async def drain(self) -> None:
        """Stops reading, and finishes and commits what can be finished soon."""
        self._leaving = True
        if self._reading is not None:
            self._reading.cancel()
        await self._hand_on()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._metrics.rebalances.add()
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)  # any position keeps aiokafka from looking for one itself
        if assigned and not self._leaving:
            self._generation = internals.generation(self._consumer)
            self._owning.append(self._tasks.create_task(self._take_over(sorted(assigned))))
        elif not self._leaving:
            log.info("joined the group as a standby: it has more instances than the topic has partitions")

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        await self._hand_on()

    async def _take_over(self, partitions: list[TopicPartition]) -> None:
        settings, consumer, topic = self._settings, self._consumer, self._settings.topics.input_topic
        in_topic = len(consumer.partitions_for_topic(topic) or ())
        if settings.exactly_once:
            own = [TransactionalOutbox(settings, self._metrics, in_topic, at, consumer.committed) for at in partitions]
            self._outboxes = list(own)
            async with asyncio.TaskGroup() as opening:
                for outbox in own:
                    opening.create_task(outbox.open())
            committed = [outbox.committed for outbox in own]
        else:
            self._outboxes = [Outbox(settings, self._metrics, in_topic)]
            await self._outboxes[0].open()
            committed = [await consumer.committed(partition) for partition in partitions]
        new = [partition for partition, offset in zip(partitions, committed, strict=True) if offset is None]
        earliest = await consumer.beginning_offsets(new)
        for place, (partition, offset) in enumerate(zip(partitions, committed, strict=True)):
            start = earliest[partition] if offset is None else offset
            publish = self._outboxes[place if settings.exactly_once else 0].publish
            self.ledgers[partition] = Ledger(
                topic, partition.partition, start, publish, overtaking=not settings.exactly_once
            )
            consumer.seek(partition, start)
            consumer.resume(partition)
        self._owning += [self._tasks.create_task(outbox.run()) for outbox in self._outboxes]
        self._owning.append(self._tasks.create_task(self._keep_committing()))
        self._metrics.assigned.set(len(partitions))
        log.info("took over partitions", partitions=[partition.partition for partition in partitions])

    async def _hand_on(self) -> None:
        """Slow work is left to the next owner."""
        async with self._handing_on:
            if self.ledgers and self._is_current():
                await _until(lambda: self._scheduler.fast_lane_idle, FINISH_SECONDS)
                for outbox in self._outboxes:
                    outbox.sealed = True
                await _until(lambda: all(outbox.idle for outbox in self._outboxes), FLUSH_SECONDS)
                await self._commit(LAST_COMMIT_SECONDS)
            await self._let_go()

    async def _let_go(self) -> None:
        owning, outboxes = self._owning, self._outboxes
        self.ledgers, self._committed, self._paused, self._owning, self._outboxes = {}, {}, set(), [], []
        self._scheduler.drop_all()
        for task in owning:
            task.cancel()
        self._metrics.assigned.set(0)
        self._metrics.lag.values = {}
        await asyncio.gather(*(outbox.close() for outbox in outboxes))

    def _is_current(self) -> bool:
        """A member that the group has expelled could otherwise still commit, once the group is empty."""
        return internals.generation(self._consumer) == self._generation

    async def _keep_reading(self) -> None:
        try:
            await self._read()
        except Exception:
            self.ledgers = {}  # a fetch that raises may have moved past records that it dropped, so commit no more
            raise

    async def _read(self) -> None:
        while True:
            self._beat()
            if not self._scheduler.has_room.is_set():
                with suppress(TimeoutError):  # a short wait keeps what is prefetched; pausing would discard it
                    await asyncio.wait_for(self._scheduler.has_room.wait(), 1)
            self._regulate()
            try:
                async with asyncio.timeout(5):  # it waits as long as a rebalance does
                    fetched = await self._consumer.getmany(timeout_ms=100, max_records=2 * JOB_RECORDS)
            except TimeoutError:
                continue
            except OffsetOutOfRangeError as error:
                for partition, offset in error.args[0].items():
                    await self._skip_deleted(partition, offset)
                continue
            arrived = time.time()
            for partition, records in fetched.items():
                self._scheduler.admit(self.ledgers[partition], records, arrived)
            self._scheduler.dispatch()
            del fetched

    def _regulate(self) -> None:
        held = sum(ledger.open_bytes for ledger in self.ledgers.values())
        full = held > self._held_bytes or not self._scheduler.has_room.is_set()
        tight = held > self._held_bytes / 2
        paused = {
            partition
            for partition, ledger in self.ledgers.items()
            if full
            or ledger.open_records >= OPEN_RECORDS
            or (tight and ledger.slow_records > 1)
            or ledger.overtaken_by >= OVERTAKING_RECORDS
        }
        if paused != self._paused:
            self._consumer.pause(*(paused - self._paused))
            self._consumer.resume(*(self._paused - paused))
            self._paused = paused
        self._metrics.held_bytes.set(held)
        self._metrics.paused.set(len(paused))
        self._metrics.slow_lane.set(self._scheduler.slow_records)

    async def _skip_deleted(self, partition: TopicPartition, offset: int) -> None:
        ledger = self.ledgers.get(partition)
        earliest = (await self._consumer.beginning_offsets([partition]))[partition]
        if ledger is None or ledger is not self.ledgers.get(partition):
            return
        if earliest > offset:
            self._metrics.expired.add(amount=earliest - offset)
            event = "retention deleted records before they were read: raise the topic's retention.ms or add instances"
        else:
            event = "the partition ends before the committed offset, so it is read again from its start"
        log.error(event, partition=partition.partition, offset=offset, earliest=earliest)
        ledger.next_offset = earliest
        self._consumer.seek(partition, earliest)

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            if not self._handing_on.locked():
                await self._commit(5)

    async def _commit(self, seconds: float) -> None:
        for partition, ledger in list(self.ledgers.items()):
            # Transaction markers and aborted records take up offsets but never reach the ledger.
            ledger.next_offset = await self._consumer.position(partition)
        if self._settings.exactly_once or not self._is_current():
            return
        offsets = {partition: ledger.committable for partition, ledger in self.ledgers.items()}
        if offsets != self._committed:
            try:
                async with asyncio.timeout(seconds):
                    await self._consumer.commit(offsets)
                self._committed = offsets
            except (KafkaError, TimeoutError) as error:
                self._metrics.commit_failures.add()
                log.warning("cannot commit offsets; some results may be repeated", cause=describe(error))


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.005)
