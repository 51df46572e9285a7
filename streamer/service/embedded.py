"""The demo's broker: librdkafka's built-in mock cluster, which speaks Kafka's protocol on loopback.

It serves one consumer well and keeps 5 MiB a partition. It is no place for data that matters.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from streamer.errors import StreamerError

FETCH_WAIT_MS = 1  # where Kafka answers a fetch as soon as a record comes, this broker waits out the whole time


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Yields the broker's address."""
    try:
        from confluent_kafka import Producer
    except ImportError:
        raise StreamerError(
            "the embedded broker comes with the extra `demo`: run `pip install confluent-kafka`, or "
            '`pip install ".[demo]"` in a clone; --bootstrap-servers uses a Kafka cluster instead'
        ) from None
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})  # the cluster lives as long as this object
    (broker,) = host.list_topics(timeout=30).brokers.values()
    yield f"{broker.host}:{broker.port}"
