import random
import statistics
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any

import click

from streamer.cli import kafka_options as kafka
from streamer.service.settings import Connection, Settings

if TYPE_CHECKING:
    from streamer.service.client import Client
    from streamer.service.demo import Molecule, Trip

SHOWN = 12
BURST = 5000
STEADY_RATE = 20  # molecules a second, under --forever
_ROW = "  {:<9} {:<32} {:<7} {:>10}  {:<8} {} {:>8}"


@click.command()
@click.option("--bootstrap-servers", metavar="HOST:PORT,...", help="Use this cluster, not the embedded broker.")
@click.option("--forever", is_flag=True, help=f"Keep streaming until interrupted, with metrics on {Settings.http}.")
@click.option("--feed-only", is_flag=True, help="Start no service: one is reading the demo's topics already.")
@kafka.security_options
def demo(bootstrap_servers: str | None, forever: bool, feed_only: bool, **security: Any) -> None:
    """Stream real molecules through a broker and the service."""
    from asyncio import CancelledError

    import uvloop

    from streamer.service.logs import log_as_json

    if feed_only and bootstrap_servers is None:
        raise click.UsageError("--feed-only needs --bootstrap-servers")
    log_as_json("error", libraries=False)
    with suppress(CancelledError):
        uvloop.run(_demo(bootstrap_servers, forever, feed_only, security))


async def _demo(servers: str | None, forever: bool, feed_only: bool, security: dict[str, Any]) -> None:
    import asyncio
    import signal

    from streamer.model.demo import demo_model_path, held_out_molecules
    from streamer.service.client import Client
    from streamer.service.demo import GROUP, TOPICS, round_trip, running
    from streamer.service.embedded import FETCH_WAIT_MS, embedded_broker

    demo_task = asyncio.current_task()
    assert demo_task is not None
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, demo_task.cancel)
    molecules = held_out_molecules()
    random.Random(0).shuffle(molecules)  # the file keeps similar ones together
    wait_ms = Settings.fetch_wait_ms if servers else FETCH_WAIT_MS
    async with AsyncExitStack() as stack:
        connection = Connection(servers or stack.enter_context(embedded_broker()), **security)
        click.secho("\nstreamer demo", bold=True)
        _fact("broker", f"{connection.bootstrap_servers}{'' if servers else ' (embedded)'}")
        _fact("topics", f"{TOPICS.input_topic} -> {TOPICS.output_topic}")
        sender = Client(
            **vars(connection), input_topic=TOPICS.input_topic, output_topic=TOPICS.output_topic, fetch_wait_ms=wait_ms
        )
        client = await stack.enter_async_context(sender)
        if not feed_only:
            _fact("service", "starting; the first run on a machine compiles kernels for a minute or more")
            http = Settings.http if forever else "127.0.0.1:0"
            settings = Settings(demo_model_path(), connection, TOPICS, group=GROUP, http=http, fetch_wait_ms=wait_ms)
            await stack.enter_async_context(running(settings))
        model = (await round_trip(client, molecules[0])).result["model"]  # also waits for the group to form
        _fact("model", f"{model['name']} {model['version']}, which was not trained on these molecules")
        await _show(client, molecules)
        if forever:
            _heading()
            for molecule in cycle(molecules):
                _row(await round_trip(client, molecule))
                await asyncio.sleep(1 / STEADY_RATE)


async def _show(client: "Client", molecules: Sequence["Molecule"]) -> None:
    from streamer.service.demo import burst, round_trip

    _heading()
    trips = []
    for molecule in molecules:
        trips.append(await round_trip(client, molecule))
        if len(trips) <= SHOWN:
            _row(trips[-1])
    click.secho(f"  and {len(trips) - SHOWN:,} more\n", dim=True)
    right = sum(trip.result.get("label") == trip.molecule[2] for trip in trips)
    _fact("accuracy", f"{right / len(trips):.1%}", f"{right} of {len(trips)} labels match the measured ones")
    percentiles = statistics.quantiles([1000 * trip.seconds for trip in trips], n=100, method="inclusive")
    latency = f"p50 {percentiles[49]:.1f} ms, p99 {percentiles[98]:.1f} ms"
    _fact("latency", latency, "from producer to result, one at a time")
    rate = await burst(client, list(islice(cycle(molecules), BURST)))
    _fact("rate", f"{rate:,.0f} molecules/s", f"{BURST:,} messages sent at once")
    click.echo()


def _fact(name: str, value: str, note: str = "") -> None:
    shown = click.style(f"{value:<25} ", bold=True) + click.style(note, dim=True) if note else value
    click.echo(f"  {click.style(f'{name:<9}', fg='cyan')} {shown}")


def _heading() -> None:
    click.secho("\n" + _ROW.format("molecule", "SMILES", "label", "confidence", "measured", " ", "latency"), dim=True)


def _row(trip: "Trip") -> None:
    name, smiles, truth = trip.molecule
    label = trip.result.get("label", "refused")
    mark = click.style("+", fg="green") if label == truth else click.style("x", fg="red")
    confidence = f"{trip.result.get('confidence', 0):.0%}"
    short = smiles if len(smiles) <= 32 else smiles[:29] + "..."
    click.echo(_ROW.format(name, short, label, confidence, truth, mark, f"{1000 * trip.seconds:.1f} ms"))
