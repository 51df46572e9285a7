"""Questions to the brokers about topics and offsets, on connections that no fetch or write can hold up."""

import asyncio
import random
import socket
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import TopicPartition
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaError, TopicAuthorizationFailedError, UnknownTopicOrPartitionError, for_code
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest

from streamer.errors import StreamerError
from streamer.service.settings import Connection

REQUEST_SECONDS = 5
EARLIEST, LATEST = -2, -1
_READ_COMMITTED = 1


class Unreachable(StreamerError):
    """No broker answers, or none lets this client in."""


def describe(error: BaseException) -> str:
    name, text = type(error).__name__, str(error)
    return text if name in text or isinstance(error, StreamerError) else f"{name}: {text}".removesuffix(": ")


def topic_problem(topic: str, option: str, error_code: int) -> str | None:
    error = for_code(error_code)
    if error is UnknownTopicOrPartitionError:
        return f"topic {topic} does not exist: create it, or name another with {option}"
    if error is TopicAuthorizationFailedError:
        return f"not allowed to use topic {topic}: grant this client's principal an ACL, or name another with {option}"
    return f"topic {topic} is not available: {error.__name__}" if error_code else None


class Cluster:
    def __init__(self, client: AIOKafkaClient, connection: Connection) -> None:
        self.client = client
        self._connection = connection

    async def ask(self, request: Any) -> Any:
        """The response of the first broker that answers."""
        brokers = [broker.nodeId for broker in self.client.cluster.brokers()]
        random.shuffle(brokers)
        cause = "the cluster lists no broker"
        for broker in brokers:
            try:
                return await self.client.send(broker, request)
            except (KafkaError, OSError) as error:
                cause = describe(error)
        addresses = ", ".join(sorted(f"{broker.host}:{broker.port}" for broker in self.client.cluster.brokers()))
        raise Unreachable(
            f"no broker answers at {addresses} ({cause}); these are the advertised.listeners of the cluster at "
            f"--bootstrap-servers {self._connection.bootstrap_servers}"
        )

    async def problems(self, options: dict[str, str], *, create: bool = True) -> list[str]:
        """Why any of these topics, each with the option that names it, cannot be used.

        With `create`, a broker that makes topics on first use makes them now.
        """
        metadata = await self.ask(MetadataRequest(list(options), allow_auto_topic_creation=create))
        self.client.cluster.update_metadata(metadata)
        return [text for code, topic, *_ in metadata.topics if (text := topic_problem(topic, options[topic], code))]

    async def wait_for(self, options: dict[str, str], seconds: float, *, create: bool = True) -> list[str]:
        """The `problems` that remain after a new topic has had time to appear."""
        deadline = asyncio.get_running_loop().time() + seconds
        while (
            problems := await self.problems(options, create=create)
        ) and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.1)
        return problems

    def partitions(self, topic: str) -> list[int]:
        """As of the last call of `problems`."""
        return sorted(self.client.cluster.partitions_for_topic(topic) or ())

    async def offsets(self, topic: str, partitions: Iterable[int], which: int) -> dict[int, int]:
        """The EARLIEST or LATEST offsets. A partition whose leader does not answer is left out."""
        by_leader = defaultdict(list)
        for partition in partitions:
            by_leader[self.client.cluster.leader_for_partition(TopicPartition(topic, partition))].append(partition)
        found: dict[int, int] = {}
        for leader in by_leader.keys() - {None, -1}:
            request = OffsetRequest(-1, _READ_COMMITTED, [(topic, [(number, which) for number in by_leader[leader]])])
            with suppress(KafkaError, OSError):
                for _, answers in (await self.client.send(leader, request)).topics:
                    found |= {number: offset for number, error, _, offset in answers if not error}
        return found


@asynccontextmanager
async def connect(connection: Connection) -> AsyncIterator[Cluster]:
    """Raises Unreachable with the cause."""
    client = AIOKafkaClient(**connection.arguments(), request_timeout_ms=REQUEST_SECONDS * 1000)
    try:
        try:
            await client.bootstrap()
        except KafkaError:
            raise Unreachable(await _diagnose(connection)) from None
        yield Cluster(client, connection)
    finally:
        with suppress(Exception):
            await client.close()


async def _diagnose(connection: Connection) -> str:
    """aiokafka only logs why it could not connect, so try once more and keep the error."""
    host, port = connection.addresses()[0]
    cause, mend = "it gave no metadata", "--bootstrap-servers"
    try:
        (await create_conn(host, port, request_timeout_ms=REQUEST_SECONDS * 1000, **connection.security())).close()
    except ssl.SSLCertVerificationError as error:
        cause, mend = f"its certificate is not trusted: {error.verify_message}", "--tls-ca-file and the host's name"
    except (ConnectionRefusedError, socket.gaierror) as error:
        cause = error.strerror or describe(error)
    except (KafkaError, OSError) as error:
        cause, mend = describe(error), "--bootstrap-servers, --security-protocol and the --sasl-* and --tls-* options"
    return f"cannot connect to a broker at {connection.bootstrap_servers} ({cause}): check {mend}"
