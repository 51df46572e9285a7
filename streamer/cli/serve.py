from pathlib import Path
from typing import Any

import click

from streamer.cli import kafka_options as kafka
from streamer.cli.reading import read_options
from streamer.formats.options import ReadOptions
from streamer.service.settings import Connection, Settings, Topics


@kafka.configurable
@click.command()
@click.option("--model", required=True, type=click.Path(dir_okay=False, path_type=Path), help="Reloaded if it changes.")
@kafka.topic_options
@kafka.exactly_once_option
@click.option("--workers", type=click.IntRange(min=1), metavar="N", help="Cores to compute on.  [default: all]")
@click.option("--http", default=Settings.http, metavar="HOST:PORT", help="Serves /metrics, /healthz and /readyz.")
@kafka.max_message_bytes_option
@click.option(
    "--memory-bytes",
    type=click.IntRange(min=512 << 20),
    metavar="BYTES",
    help="Memory to stay within.  [default: the container's limit]",
)
@click.option(
    "--record-timeout",
    default=Settings.record_timeout,
    type=click.FloatRange(min=1),
    metavar="SECONDS",
    help="Computing time after which a worker counts as hung.",
)
@click.option(
    "--session-timeout",
    default=Settings.session_timeout,
    type=click.FloatRange(min=1, max=3600),
    metavar="SECONDS",
    help="Silence after which the group gives this instance's partitions to others.",
)
@click.option("--log-level", default="info", type=click.Choice(["info", "warning", "error"], case_sensitive=False))
@kafka.connection_options
@read_options
def serve(log_level: str, options: ReadOptions, **named: Any) -> None:
    """Answer the graphs on a Kafka topic.

    SIGTERM drains and exits with 0. SIGHUP reloads the model.
    """
    from streamer.service import daemon, logs

    connection, topics = kafka.take(Connection, named), kafka.take(Topics, named)
    logs.log_as_json(log_level)
    daemon.serve(Settings(connection=connection, topics=topics, reading=options, **named))
