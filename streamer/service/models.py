"""Keeps a model in service, and swaps in a new one when its file changes or SIGHUP asks."""

import asyncio
from contextlib import suppress

import structlog

from streamer.errors import StreamerError
from streamer.pipeline.worker_pool import NoWorker, WorkerPool
from streamer.pipeline.worker_protocol import Setup
from streamer.service.endpoints import Health
from streamer.service.metrics import Metrics
from streamer.service.scheduler import Scheduler
from streamer.service.settings import Settings

POLL_SECONDS = 0.5

log = structlog.get_logger()


class ModelKeeper:
    def __init__(self, settings: Settings, scheduler: Scheduler, metrics: Metrics, health: Health) -> None:
        self._settings, self._scheduler, self._metrics, self._health = settings, scheduler, metrics, health
        self.reload_asked = asyncio.Event()
        self.loaded = asyncio.Event()

    async def run(self) -> None:
        """Raises StreamerError if the first model cannot be served."""
        log.info("loading the model; the first start on a machine also compiles kernels, for a minute or more")
        tried = self._fingerprint()
        self._serve(await self._load())
        self.loaded.set()
        del self._health.obstacles["model"]
        try:
            async with asyncio.TaskGroup() as retiring:
                seen = tried
                while True:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self.reload_asked.wait(), POLL_SECONDS)
                    before, seen = seen, self._fingerprint()
                    if self.reload_asked.is_set() or before == seen != tried:  # not while it is still being written
                        self.reload_asked.clear()
                        tried = seen
                        await self._swap(retiring)
        finally:
            await self._scheduler.pool.close()

    def _fingerprint(self) -> tuple[int, ...] | None:
        try:
            status = self._settings.model.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    async def _load(self) -> WorkerPool:
        path = self._settings.model
        try:
            stored = await asyncio.to_thread(path.read_bytes)
            pool = WorkerPool(Setup(stored, str(path), self._settings.reading, self._scheduler.work_bytes))
            await pool.start(self._scheduler.workers)
        except (OSError, NoWorker) as error:
            raise StreamerError(f"cannot serve --model: {error}") from None
        return pool

    def _serve(self, pool: WorkerPool) -> None:
        self._scheduler.pool = pool
        self._metrics.serving(pool.model)
        log.info("serving model", name=pool.model.name, version=pool.model.version, expects=pool.model.expects)

    async def _swap(self, retiring: asyncio.TaskGroup) -> None:
        old = self._scheduler.pool
        try:
            new = await self._load()
            if new.model.expects != old.model.expects:
                await new.close()
                raise StreamerError(
                    f"it expects {new.model.expects}, and the model in service {old.model.expects}; "
                    "restart the service to change the kind of input"
                )
        except StreamerError as error:
            self._metrics.model_reloads.add("error")
            self._metrics.model_rejected.set(1)
            log.error("refused the new model; the old one is still serving", cause=str(error))
            return
        self._serve(new)
        self._metrics.model_reloads.add("ok")
        self._metrics.model_rejected.set(0)
        retiring.create_task(old.retire())
