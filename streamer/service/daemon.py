"""The service: a model, a watch on the brokers, and a member of the consumer group that is replaced when it fails."""

import asyncio
import gc
import signal
import time
from typing import Any

import structlog
import uvloop
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    InvalidSessionTimeoutError,
    KafkaError,
    TopicAuthorizationFailedError,
    TransactionalIdAuthorizationFailed,
)

from streamer.errors import StreamerError
from streamer.service import internals
from streamer.service.cluster import LATEST, Cluster, Unreachable, connect, describe
from streamer.service.endpoints import Health, serve_http
from streamer.service.member import Member
from streamer.service.metrics import Metrics
from streamer.service.models import ModelKeeper
from streamer.service.outbox import WriteRefused
from streamer.service.resources import Budget, core_limit, memory_limit
from streamer.service.scheduler import Scheduler
from streamer.service.settings import Settings

WATCH_SECONDS = 1.0
GIVE_UP_SECONDS = 20.0  # then the brokers may have moved, and only --bootstrap-servers can find them
LONGEST_BACKOFF_SECONDS = 5.0
_MENDS = {
    GroupAuthorizationFailedError: "grant this client's principal Read on the group, or name another with --group",
    TopicAuthorizationFailedError: "run `streamer check` to see which ACL is missing",
    TransactionalIdAuthorizationFailed: "--exactly-once needs Write on the transactional ids that start with --group",
    InvalidSessionTimeoutError: "--session-timeout must be within the broker's group.min and max.session.timeout.ms",
}

log = structlog.get_logger()


class Daemon:
    """Made and run inside an event loop. `run` returns after `stop`; it raises StreamerError if it cannot start."""

    def __init__(self, settings: Settings) -> None:
        settings.connection.security()  # a wrong certificate or a missing password is an error now, not a retry
        self._settings = settings
        limit = settings.memory_bytes or memory_limit()
        self._budget = Budget.of(limit, settings.model)
        self.metrics, self.health = Metrics(), Health()
        self.metrics.memory_limit.set(limit)
        self._scheduler = Scheduler(settings, settings.workers or core_limit(), self._budget.work_bytes, self.metrics)
        self._models = ModelKeeper(settings, self._scheduler, self.metrics, self.health)
        self._member: Member | None = None
        self._stopping = asyncio.Event()

    def stop(self) -> None:
        self._stopping.set()

    def reload(self) -> None:
        self._models.reload_asked.set()

    async def run(self) -> None:
        internals.read_leniently()
        with serve_http(self._settings.http, self.health, self.metrics) as port:
            log.info("starting", http_port=port, workers=self._scheduler.workers, **vars(self._settings.topics))
            parts = [asyncio.create_task(part) for part in (self._stay_connected(), self._models.run(), _sweep())]
            stopping = asyncio.create_task(self._stopping.wait())
            try:
                endings: list[asyncio.Future[Any]] = [*parts, stopping, self._scheduler.broken]
                ended, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
                for part in ended:
                    part.result()
                self.health.obstacles["stopping"] = "shutting down"
                log.info("draining")
                if self._member is not None:
                    await self._member.drain()
            finally:
                for task in (stopping, *parts):  # in this order, so that no job outlives the workers
                    task.cancel()
                    await asyncio.wait([task], timeout=2)
        log.info("stopped")

    async def _stay_connected(self) -> None:
        backoff = 0.25
        while True:
            self.health.beat()
            started = time.monotonic()
            try:
                async with connect(self._settings.connection) as cluster, asyncio.TaskGroup() as tasks:
                    usable = asyncio.Event()
                    tasks.create_task(self._watch(cluster, usable))
                    tasks.create_task(self._take_part(usable))
            except Exception as error:
                fault = _first(error)
                cause = ": ".join(filter(None, [describe(fault), _MENDS.get(type(fault))]))
                expected = isinstance(fault, KafkaError | OSError | StreamerError | WriteRefused)
                self.health.obstacles["broker"] = cause
                log.error("cannot use the cluster; trying again", cause=cause, exc_info=None if expected else fault)
            self._member = None
            backoff = 0.25 if time.monotonic() - started > 60 else min(2 * backoff, LONGEST_BACKOFF_SECONDS)
            await asyncio.sleep(backoff)

    async def _take_part(self, usable: asyncio.Event) -> None:
        await self._models.loaded.wait()
        await usable.wait()
        if not self._stopping.is_set():
            log.info("ready; joining the group", group=self._settings.group, exactly_once=self._settings.exactly_once)
            held_bytes = self._budget.held_bytes
            self._member = Member(self._settings, self._scheduler, self.metrics, held_bytes, self.health.beat)
            await self._member.run()

    async def _watch(self, cluster: Cluster, usable: asyncio.Event) -> None:
        """Keeps readiness and lag true, whatever the consumer is doing."""
        topics = self._settings.topics.options()
        problems = await cluster.wait_for(topics, 2)
        answered = time.monotonic()
        while True:
            if problems:
                self.health.obstacles["broker"] = "; ".join(problems)
                log.error("not ready", cause="; ".join(problems))
            else:
                self.health.obstacles.pop("broker", None)
                usable.set()
            if self._member is None:
                self.health.beat()
            else:
                await self._measure(cluster, self._member)
            await asyncio.sleep(WATCH_SECONDS)
            try:
                problems, answered = await cluster.problems(topics), time.monotonic()
            except Unreachable as error:
                if time.monotonic() - answered > GIVE_UP_SECONDS:
                    raise
                problems = [str(error)]

    async def _measure(self, cluster: Cluster, member: Member) -> None:
        self.metrics.output_blocked.set(member.blocked)
        if member.blocked and "broker" not in self.health.obstacles:
            log.error(
                "results are not acknowledged, so nothing is committed: `streamer check` tests the output and "
                "dead-letter topics' permissions, size limits and min.insync.replicas"
            )
        topic = self._settings.topics.input_topic
        ends = await cluster.offsets(topic, [partition.partition for partition in member.ledgers], LATEST)
        for ledger in member.ledgers.values():
            if ledger.partition in ends:
                self.metrics.lag.values[topic, str(ledger.partition)] = max(
                    ends[ledger.partition] - ledger.committable, 0
                )


async def _sweep() -> None:
    """A fetch that aiokafka discards on a pause is a reference cycle: few objects, but megabytes.

    The collector counts objects, so left alone it lets hundreds of them gather.
    """
    gc.freeze()  # what exists now is never traced again, which keeps each collection short
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        gc.collect()


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def serve(settings: Settings) -> None:
    """Runs the service until SIGTERM or SIGINT. SIGHUP reloads the model."""

    async def main() -> None:
        daemon = Daemon(settings)
        loop = asyncio.get_running_loop()
        for number, action in {
            signal.SIGTERM: daemon.stop,
            signal.SIGINT: daemon.stop,
            signal.SIGHUP: daemon.reload,
        }.items():
            loop.add_signal_handler(number, action)
        await daemon.run()

    gc.set_threshold(20_000)  # records are freed by reference counts; tracing them every 700 objects is waste
    uvloop.run(main())
