"""The topics, and what a bus that carries them provides. Delivery is at least once."""

from dataclasses import dataclass
from typing import Protocol

STAGES = ("tiling", "detection", "classification", "anomaly", "novelty")
LANES = ("bulk", "urgent")
DEAD_LETTERS = "dead-letters"
TOPICS = [*(f"{stage}.{lane}" for stage in (*STAGES, "collector") for lane in LANES), DEAD_LETTERS]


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
