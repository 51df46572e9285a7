import gc
import sys
from typing import Any

import click

from streamer.cli import kafka_options as kafka
from streamer.cli.reading import read_options
from streamer.errors import Refusal
from streamer.formats.options import ReadOptions
from streamer.service.settings import Connection


@kafka.configurable
@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(exists=True, allow_dash=True))
@click.option("--wait", is_flag=True, help="Print each graph's result, in input order.")
@click.option(
    "--timeout", default=120.0, type=click.FloatRange(min=0), metavar="SECONDS", help="Longest wait for one result."
)
@kafka.input_topic_option
@kafka.output_topic_option
@kafka.max_message_bytes_option
@kafka.connection_options
@read_options
def submit(files: tuple[str, ...], wait: bool, output_topic: str, options: ReadOptions, **named: Any) -> None:
    """Send the graphs in files to the input topic.

    A graph's id is its message's key. Exits with 1 if a record was refused; the rest are still sent.
    """
    import msgspec

    from streamer.formats.files import read_messages
    from streamer.pipeline.results import refused
    from streamer.service.client import Client
    from streamer.service.logs import log_as_json
    from streamer.service.submission import Origin, Submission

    log_as_json("error", libraries=False)
    verdict: Any = msgspec.json.Decoder(msgspec.defstruct("Verdict", [("error", Any, None)]))
    output = sys.stdout.buffer
    sent = errors = 0

    def report(origin: Origin, outcome: bytes | Refusal) -> None:
        nonlocal sent, errors
        if isinstance(outcome, Refusal):
            errors += 1
            click.echo(f"{origin.file}:{origin.line}: {outcome}", err=True)
            outcome = refused(origin.id, outcome, {"file": origin.file, "line": origin.line})
        else:
            sent += 1
            errors += wait and verdict.decode(outcome).error is not None
        if wait:
            output.write(outcome + b"\n")

    def on_wait(notice: str | None) -> None:
        output.flush()
        if notice:
            click.echo(f"Still waiting: {notice}", err=True)

    security = vars(kafka.take(Connection, named))
    client = Client(**security, **named, output_topic=output_topic if wait else None)
    messages = ((file, message) for file in files for message in read_messages(file, options))
    gc.set_threshold(100_000)  # the messages under way are freed by reference counts, and need no tracing
    Submission(client, report, on_wait).send_all(messages)
    output.flush()
    click.echo(f"Sent {sent:,} to {named['input_topic']}" + (f"; {errors:,} refused." if errors else "."), err=True)
    sys.exit(1 if errors else 0)
