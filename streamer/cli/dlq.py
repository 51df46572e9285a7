import json
from collections import Counter
from datetime import UTC, datetime
from typing import Any

import click

from streamer.cli import kafka_options as kafka
from streamer.service.settings import Connection, Topics


@kafka.configurable
@click.command()
@click.argument("action", default="list", type=click.Choice(["list", "replay"]))
@click.option("--code", metavar="CODE", help="Only dead letters with this error code.")
@click.option("--again", is_flag=True, help="Replay also those that an earlier replay sent.")
@kafka.topic_options
@kafka.connection_options
def dlq(action: str, code: str | None, again: bool, group: str, **named: Any) -> None:
    """List dead letters with their causes, or replay them.

    `list` prints a JSON object a line. `replay` sends them to the input topic again, each once.
    """
    import asyncio

    from streamer.service import dead_letters
    from streamer.service.logs import log_as_json

    log_as_json("error", libraries=False)
    connection, topics = kafka.take(Connection, named), kafka.take(Topics, named)
    if action == "list":
        asyncio.run(_list(connection, topics, code))
        return
    tally = asyncio.run(dead_letters.replay(connection, topics, group, code, again))
    click.echo(f"Replayed {tally.sent:,} to {topics.input_topic}.", err=True)
    if tally.stubs:
        click.echo(f"Skipped {tally.stubs:,} stub(s), which do not hold the whole record.", err=True)
    if tally.foreign:
        click.echo(f"Skipped {tally.foreign:,} that did not come from --input-topic {topics.input_topic}.", err=True)


async def _list(connection: Connection, topics: Topics, code: str | None) -> None:
    from streamer.service import dead_letters, messages

    causes: Counter[str | None] = Counter()
    async for letter in dead_letters.read(connection, topics, code):
        record = letter.record
        causes[letter.header(messages.ERROR_CODE)] += 1
        listed = {
            "error": {"code": letter.header(messages.ERROR_CODE), "message": letter.header(messages.ERROR_MESSAGE)},
            "source": {
                "topic": letter.header(messages.SOURCE_TOPIC),
                "partition": letter.number(messages.SOURCE_PARTITION),
                "offset": letter.number(messages.SOURCE_OFFSET),
            },
            "key": None if record.key is None else record.key[:200].decode(errors="backslashreplace"),
            "bytes": len(record.value or b""),
            "stub": letter.header(messages.STUB),
            "time": datetime.fromtimestamp(record.timestamp / 1000, UTC).isoformat(timespec="seconds"),
            "partition": letter.partition,
            "offset": record.offset,
        }
        click.echo(json.dumps(listed))
    counts = ", ".join(f"{count:,} {json.dumps(cause)}" for cause, count in causes.most_common())
    click.echo(f"{causes.total():,} dead letter(s) in {topics.dead_letter_topic}{counts and ': '}{counts}.", err=True)
