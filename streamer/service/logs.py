"""One JSON object a line on standard error, for this project's events and its libraries' alike."""

import logging
import sys
import time

import structlog
from structlog.typing import EventDict, Processor

REPEAT_SECONDS = 10


class _DropRepeats(logging.Filter):
    """A lasting fault is retried many times a second. Its line is written every ten seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()
        self._since = time.monotonic()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if time.monotonic() - self._since > REPEAT_SECONDS:
            self._seen, self._since = set(), time.monotonic()
        line = repr(record.msg)  # a library's template, or the whole of one of this project's events
        repeated = line in self._seen
        self._seen.add(line)
        return not repeated


def _event_first(_logger: object, _method: str, event: EventDict) -> EventDict:
    return {name: event[name] for name in ("timestamp", "level", "event")} | dict(event)


def log_as_json(level: str = "info", *, libraries: bool = True) -> None:
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    steps: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        _event_first,
        structlog.processors.JSONRenderer(),
    ]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=steps))
    handler.addFilter(_DropRepeats())
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)
    # Never lower: aiokafka's debug lines hold whole requests, passwords among them.
    floor = max(logging.WARNING, logging.getLogger().level)
    logging.getLogger("aiokafka").setLevel(floor if libraries else logging.CRITICAL)
