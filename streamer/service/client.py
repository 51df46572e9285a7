"""Sends graphs to the service and awaits their results."""

import asyncio
import uuid
from contextlib import AsyncExitStack
from functools import partial
from itertools import count
from typing import Any, Self

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, TopicAuthorizationFailedError

from streamer.errors import Refusal, StreamerError
from streamer.service.cluster import connect, describe
from streamer.service.internals import close_consumer, close_producer
from streamer.service.messages import CONTENT_TYPE, CORRELATION_ID
from streamer.service.settings import MAX_MESSAGE_BYTES, Connection, Topics

_ALONE_BYTES = 128 << 10  # a larger message is sent on its own, so that a topic's limit refuses no other with it
_ENVELOPE_BYTES = 64 << 10


class Client:
    """An asynchronous context manager, which any number of tasks may share:

        async with Client("127.0.0.1:9092") as client:
            result = await client.classify("CCO")

    `security` takes the TLS and SASL options of `streamer serve`, spelled with underscores.
    Without an `output_topic` it only sends.
    """

    def __init__(
        self,
        bootstrap_servers: str = Connection.bootstrap_servers,
        *,
        input_topic: str = Topics.input_topic,
        output_topic: str | None = Topics.output_topic,
        timeout: float = 60.0,
        max_message_bytes: int = MAX_MESSAGE_BYTES,
        fetch_wait_ms: int = 500,
        **security: Any,
    ) -> None:
        self._connection = Connection(bootstrap_servers, **security)
        self._input_topic, self._output_topic = input_topic, output_topic
        self.timeout, self._max_message_bytes = timeout, max_message_bytes
        self._fetch_wait_ms = fetch_wait_ms
        self._prefix, self._numbers = uuid.uuid4().hex.encode(), count()
        self._awaited: dict[bytes, asyncio.Future[bytes]] = {}
        self._producer: AIOKafkaProducer | None = None
        self._sending = asyncio.Lock()
        self._fault: StreamerError | None = None
        self._resources = AsyncExitStack()

    async def __aenter__(self) -> Self:
        topics = {self._input_topic: "--input-topic"}
        if self._output_topic is not None:
            topics[self._output_topic] = "--output-topic"
        async with connect(self._connection) as cluster, AsyncExitStack() as resources:
            if problems := await cluster.wait_for(topics, 5):
                raise StreamerError("; ".join(problems))
            resources.push_async_callback(self._close_producer)
            if self._output_topic is not None:
                partitions = [TopicPartition(self._output_topic, at) for at in cluster.partitions(self._output_topic)]
                await self._start_listening(partitions, resources)
            self._resources = resources.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._resources.aclose()

    async def classify(
        self, graph: Any, *, id: str | int | None = None, key: bytes | None = None, timeout: float | None = None
    ) -> dict[str, Any]:
        """The result message for a networkx graph, a molecule, a SMILES string or a matrix.

        Raises Refusal if the graph is refused, and TimeoutError if no result comes in time.
        """
        from streamer.formats.messages import encode_message

        value, content_type = encode_message(graph, id)
        seconds = self.timeout if timeout is None else timeout
        try:
            async with asyncio.timeout(seconds):
                result: dict[str, Any] = msgspec.json.decode(await (await self.send(value, content_type, key)))
        except TimeoutError:
            raise TimeoutError(self.silence(seconds)) from None
        if "error" in result:
            raise Refusal(result["error"]["code"], result["error"]["message"])
        return result

    def silence(self, seconds: float) -> str:
        """What to tell a user who has waited this long in vain."""
        if self._output_topic is None:
            return f"no broker acknowledged a write to {self._input_topic} in {seconds:g} s"
        return f"no result on {self._output_topic} in {seconds:g} s: is `streamer serve` reading {self._input_topic}?"

    async def send(
        self, value: bytes, content_type: str | None = None, key: bytes | None = None
    ) -> "asyncio.Future[bytes]":
        """Queues one message. The future gives its result's bytes, or b"" once it is stored if the client only sends.

        The future raises Refusal for a message too large for the topic. Cancel it to stop waiting.
        """
        if self._fault is not None:
            raise self._fault
        outcome: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        if len(value) > self._max_message_bytes:
            cause = f"the message has {len(value):,} bytes; --max-message-bytes is {self._max_message_bytes:,}"
            outcome.set_exception(Refusal("too_large", cause))
            return outcome
        name = b"%s-%d" % (self._prefix, next(self._numbers))
        headers = [(CORRELATION_ID, name), *([(CONTENT_TYPE, content_type.encode())] if content_type else [])]
        if self._output_topic is not None:
            self._awaited[name] = outcome
            outcome.add_done_callback(lambda _: self._awaited.pop(name))
        try:
            async with self._sending:
                written = await self._write(value, key, headers)
        except BaseException as error:
            outcome.cancel()
            if isinstance(error, KafkaError | TimeoutError):
                raise self._write_fault(error) from error
            raise
        written.add_done_callback(partial(self._written, outcome, len(value)))
        return outcome

    async def _write(self, value: bytes, key: bytes | None, headers: list[tuple[str, bytes]]) -> "asyncio.Future[Any]":
        if self._producer is None:
            producer = self._producer = AIOKafkaProducer(
                **self._connection.arguments(),
                enable_idempotence=True,
                max_batch_size=_ALONE_BYTES,
                max_request_size=self._max_message_bytes + _ENVELOPE_BYTES,
            )
            try:
                await asyncio.wait_for(producer.start(), self.timeout)
            except BaseException:
                await self._close_producer()
                raise
        alone = len(value) > _ALONE_BYTES
        if alone:
            await asyncio.wait_for(self._producer.flush(), self.timeout)
        written: asyncio.Future[Any] = await self._producer.send(self._input_topic, value, key, headers=headers)
        if alone:
            await asyncio.wait([written], timeout=self.timeout)
            # After one rejected batch an idempotent producer fails on that partition for ever.
            if written.done() and written.exception():
                await self._close_producer()
        return written

    def _written(self, outcome: "asyncio.Future[bytes]", size: int, written: "asyncio.Future[Any]") -> None:
        error = written.exception()
        if outcome.done():
            return
        if isinstance(error, MessageSizeTooLargeError) and size > _ALONE_BYTES:
            cause = f"{size:,} bytes are too large for topic {self._input_topic}: raise its max.message.bytes"
            outcome.set_exception(Refusal("too_large", cause))
        elif error is not None:
            self._fault = self._fault or self._write_fault(error)
            outcome.set_exception(self._fault)
        elif self._output_topic is None:
            outcome.set_result(b"")

    def _write_fault(self, error: BaseException) -> StreamerError:
        cause = describe(error)
        if isinstance(error, MessageSizeTooLargeError):
            cause = f"raise its max.message.bytes to {2 * _ALONE_BYTES:,} or more"
        elif isinstance(error, TopicAuthorizationFailedError):
            cause = "grant this client's principal Write on it"
        return StreamerError(f"cannot write to topic {self._input_topic}: {cause}")

    async def _close_producer(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            await close_producer(producer)

    async def _start_listening(self, partitions: list[TopicPartition], resources: AsyncExitStack) -> None:
        """Takes its place at the end of every partition before anything is sent, so that no result is missed."""
        consumer = AIOKafkaConsumer(
            **self._connection.arguments(), isolation_level="read_committed", fetch_max_wait_ms=self._fetch_wait_ms
        )
        resources.push_async_callback(close_consumer, consumer)
        try:
            consumer.assign(partitions)
            await consumer.start()
            for partition, end in (await consumer.end_offsets(partitions)).items():
                consumer.seek(partition, end)
        except KafkaError as error:
            raise StreamerError(f"cannot read topic {self._output_topic}: {describe(error)}") from error
        resources.callback(asyncio.create_task(self._listen(consumer)).cancel)

    async def _listen(self, consumer: AIOKafkaConsumer) -> None:
        try:
            while True:
                for records in (await consumer.getmany(timeout_ms=1000)).values():
                    for record in records:
                        outcome = self._awaited.get(dict(record.headers).get(CORRELATION_ID, b""))
                        if outcome is not None and not outcome.done():  # else another client's, or a repeat
                            outcome.set_result(record.value)
        except (KafkaError, UnicodeDecodeError) as error:
            self._fault = StreamerError(f"cannot read topic {self._output_topic}: {describe(error)}")
            for outcome in self._awaited.values():
                if not outcome.done():
                    outcome.set_exception(self._fault)
