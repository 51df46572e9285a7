import sys
from typing import Any

import click

from streamer.cli import kafka_options as kafka
from streamer.errors import StreamerError
from streamer.service.settings import Connection, Topics

COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@kafka.configurable
@click.command()
@kafka.topic_options
@kafka.exactly_once_option
@kafka.max_message_bytes_option
@kafka.connection_options
def check(**named: Any) -> None:
    """Check topics, replication, size limits and permissions.

    Exits with 1 if the service could not run, and with 2 if no broker can be reached.
    """
    import asyncio

    from aiokafka.errors import KafkaError

    from streamer.service.checks import check_cluster
    from streamer.service.cluster import describe
    from streamer.service.logs import log_as_json

    log_as_json("error", libraries=False)
    try:
        findings = asyncio.run(check_cluster(kafka.take(Connection, named), kafka.take(Topics, named), **named))
    except KafkaError as error:
        raise StreamerError(describe(error)) from error
    width = max(len(finding.subject) for finding in findings)
    for finding in findings:
        verdict = click.style(f"{finding.verdict:7}", fg=COLOURS[finding.verdict])
        click.echo(f"{verdict}  {finding.subject:{width}}  {finding.text}")
    sys.exit(int(any(finding.verdict == "error" for finding in findings)))
