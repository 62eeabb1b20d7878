"""The bus: Kafka, or queues in this process."""

import queue
from dataclasses import dataclass

from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform.config import Config
from phenostream_services.platform.topics import LANES, TOPICS, Bus, Delivery, Subscription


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
