"""Streams molecules with known labels through the service, and measures what comes back."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from streamer.errors import StreamerError
from streamer.service.client import Client
from streamer.service.daemon import Daemon
from streamer.service.settings import Settings, Topics

# Names of its own, so that a demo on a real cluster puts nothing among real graphs.
TOPICS = Topics("demo-graphs", "demo-graph-labels", "demo-graphs-dlq")
GROUP = "streamer-demo"
CONNECT_SECONDS = 15

Molecule = tuple[str, str, str]  # id, SMILES and true label


@dataclass(frozen=True)
class Trip:
    molecule: Molecule
    result: dict[str, Any]
    seconds: float  # from sending to the result's arrival


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[None]:
    """The real service, in this event loop, ready on entry."""
    daemon = Daemon(settings)
    serving = asyncio.create_task(daemon.run())
    deadline = time.monotonic() + CONNECT_SECONDS
    try:
        while daemon.health.why_unready() and not serving.done():
            if time.monotonic() > deadline and (cause := daemon.health.obstacles.get("broker")):
                raise StreamerError(cause)
            await asyncio.wait([serving], timeout=0.05)
        if not serving.done():
            yield
    finally:
        daemon.stop()
        await serving


def _message(molecule: Molecule) -> bytes:
    return msgspec.json.encode({"id": molecule[0], "smiles": molecule[1]})


async def _in_time(client: Client, results: "asyncio.Future[Any]") -> Any:
    try:
        return await asyncio.wait_for(results, client.timeout)
    except TimeoutError:
        raise StreamerError(client.silence(client.timeout)) from None


async def round_trip(client: Client, molecule: Molecule) -> Trip:
    sent = time.perf_counter()
    result = await _in_time(client, await client.send(_message(molecule)))
    return Trip(molecule, msgspec.json.decode(result), time.perf_counter() - sent)


async def burst(client: Client, molecules: Sequence[Molecule]) -> float:
    """Sends them all at once, and returns how many were answered in a second."""
    messages = [_message(molecule) for molecule in molecules]
    started = time.perf_counter()
    await _in_time(client, asyncio.gather(*[await client.send(message) for message in messages]))
    return len(molecules) / (time.perf_counter() - started)
