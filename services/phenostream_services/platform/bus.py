"""The bus: Kafka, or queues in this process. Delivery is at least once."""

import queue
from dataclasses import dataclass
from typing import Protocol

from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform.config import Config

LANES = ("bulk", "urgent")
DEAD_LETTERS = "dead-letters"
TOPICS = [
    *(
        f"{stage}.{lane}"
        for stage in ("tiling", "detection", "classification", "anomaly", "novelty", "collector")
        for lane in LANES
    ),
    DEAD_LETTERS,
]


@dataclass(frozen=True)
class Delivery:
    payload: bytes
    id: str = ""
    """The same each time this message is delivered."""
    inherited: bool = False
    """It is older than this process, so it may be what killed the one before."""


class Subscription(Protocol):
    def poll(self, most: int) -> list[Delivery]:
        """Waits a moment for messages. Calling it again says that the last ones are dealt with, for good."""

    def keep_alive(self) -> None:
        """To be called every second or so while the messages are being handled."""

    def lag(self) -> int:
        """How many messages are waiting for this subscriber."""

    def close(self, finished: bool) -> None:
        """`finished`: whether the last messages were dealt with."""


class Bus(Protocol):
    def prepare(self) -> None: ...

    def publish(self, messages: list[tuple[str, bytes]]) -> None:
        """(topic, payload). Returns once they are durable, or raises `Unavailable`."""

    def subscribe(self, topic: str) -> Subscription:
        """Each message goes to one of a topic's subscribers."""


def addressed(task: FieldTask) -> tuple[str, bytes]:
    stage = task.route[0] if task.route else "collector"
    return f"{stage}.{LANES[task.urgent]}", task.SerializeToString()


def open_bus(config: Config) -> Bus:
    if not config.kafka_servers:
        return LocalBus()
    from phenostream_services.platform.kafka import KafkaBus

    return KafkaBus(config)


class LocalBus:
    """Bounded by the gateway's limit on fields in flight. What a crash loses, the ledger publishes again."""

    def __init__(self) -> None:
        self._queues: dict[str, queue.SimpleQueue[bytes]] = {topic: queue.SimpleQueue() for topic in TOPICS}

    def prepare(self) -> None:
        """The queues already exist."""

    def publish(self, messages: list[tuple[str, bytes]]) -> None:
        for topic, payload in messages:
            self._queues[topic].put(payload)

    def subscribe(self, topic: str) -> Subscription:
        return _LocalSubscription(self._queues[topic])


@dataclass(frozen=True)
class _LocalSubscription:
    waiting: queue.SimpleQueue[bytes]

    def poll(self, most: int) -> list[Delivery]:
        try:
            first = self.waiting.get(timeout=0.5)
        except queue.Empty:
            return []
        return [Delivery(first), *(Delivery(self.waiting.get()) for _ in range(min(most - 1, self.waiting.qsize())))]

    def keep_alive(self) -> None:
        """Nothing watches for a silent subscriber."""

    def lag(self) -> int:
        return self.waiting.qsize()

    def close(self, finished: bool) -> None:
        """There is no offset to commit."""
