"""An open-loop load: records leave on a fixed schedule, and latency counts from when each was due."""

import threading
import time
from collections.abc import Sequence
from typing import Self

from confluent_kafka import Consumer, TopicPartition

from tests.service.harness import Streams, until

_PROMPT = {"socket.nagle.disable": True}


class SteadyLoad:
    """Sends to the input topic while it is open, and times the replies on `reply_topic`, if one is given."""

    def __init__(self, streams: Streams, reply_topic: str | None, messages: Sequence[bytes], rate: int) -> None:
        self._streams, self._reply_topic, self._messages, self._rate = streams, reply_topic, messages, rate
        self._sent = 0
        self._arrivals: dict[int, float] = {}
        self.strangers: list[bytes] = []  # the keys of replies to records that others sent
        self._stop_sending, self._stop_reading = threading.Event(), threading.Event()
        self._sender, self._reader = threading.Thread(target=self._send), threading.Thread(target=self._read)

    def __enter__(self) -> Self:
        streams = self._streams
        self._producer = streams.new_producer(linger_ms=0, acks="all", **_PROMPT)
        if self._reply_topic is not None:
            self._consumer = Consumer(streams.client | _PROMPT | {"group.id": "load", "enable.auto.commit": False})
            ends = streams.ends(self._reply_topic)
            self._consumer.assign([TopicPartition(self._reply_topic, *end) for end in ends.items()])
            self._reader.start()
        self.started = time.perf_counter()
        self._sender.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_sending.set()
        self._sender.join()
        self._producer.flush(60)
        if self._reply_topic is not None:
            try:
                until(lambda: len(self._arrivals) == self._sent)
            finally:
                self._stop_reading.set()
                self._reader.join()
                self._consumer.close()

    def milliseconds(self, start: float, stop: float) -> list[float]:
        """The latencies of the records that were due between these two times."""
        trips = ((self._due(number), arrival) for number, arrival in self._arrivals.items())
        return [1000 * (arrival - due) for due, arrival in trips if start <= due < stop]

    def _due(self, number: int) -> float:
        return self.started + number / self._rate

    def _send(self) -> None:
        while not self._stop_sending.is_set():
            time.sleep(max(self._due(self._sent) - time.perf_counter(), 0))
            name = b"%d" % self._sent
            value = self._messages[self._sent % len(self._messages)]
            self._producer.produce(self._streams.input, value, name, headers=[("correlation-id", name)])
            self._producer.poll(0)
            self._sent += 1

    def _read(self) -> None:
        while not self._stop_reading.is_set():
            if (message := self._consumer.poll(0.1)) is not None and not message.error():
                if message.key().isdigit():
                    self._arrivals.setdefault(int(message.key()), time.perf_counter())
                else:
                    self.strangers.append(message.key())
