"""The bus on Kafka. Each topic has a consumer group of the same name."""

import logging
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError
from kafka.structs import OffsetAndMetadata

from phenostream_services.platform.config import Config, reveal
from phenostream_services.platform.faults import Unavailable
from phenostream_services.platform.topics import TOPICS, Delivery, Subscription

log = logging.getLogger(__name__)
_COMMIT_SECONDS = 1.0


@contextmanager
def _calling() -> Iterator[None]:
    try:
        yield
    except (KafkaError, OSError) as error:
        raise Unavailable(f"Kafka: {error}"[:300]) from error


class KafkaBus:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._started = time.time()
        self._producer: Any = None
        self._lock = threading.Lock()
        self._connection: dict[str, Any] = {
            "bootstrap_servers": (config.kafka_servers or "").split(","),
            "security_protocol": config.kafka_protocol,
            "reconnect_backoff_max_ms": 1000,
            "bootstrap_timeout_ms": 5000,
        }
        if "SSL" in config.kafka_protocol:
            self._connection["ssl_context"] = ssl.create_default_context(cafile=config.kafka_ca_file or config.ca_file)
        if "SASL" in config.kafka_protocol:
            self._connection["sasl_mechanism"] = config.kafka_mechanism
            self._connection["sasl_plain_username"] = config.kafka_username
            self._connection["sasl_plain_password"] = reveal(config.kafka_password)

    def _name(self, topic: str) -> str:
        return f"{self._config.kafka_prefix}.{topic}"

    def prepare(self) -> None:
        with _calling(), closing(KafkaAdminClient(**self._connection)) as admin:
            if missing := set(map(self._name, TOPICS)) - set(admin.list_topics()):
                options = {"num_partitions": self._config.kafka_partitions}
                admin.create_topics(dict.fromkeys(missing, options), wait_for_metadata=True)

    def publish(self, messages: list[tuple[str, bytes]]) -> None:
        with _calling():
            with self._lock:
                # A repeat changes nothing downstream, so the producer keeps no state that an outage could spoil.
                self._producer = producer = self._producer or KafkaProducer(
                    **self._connection,
                    acks="all",
                    enable_idempotence=False,
                    max_block_ms=5000,
                    request_timeout_ms=10_000,
                    delivery_timeout_ms=15_000,
                    allow_auto_create_topics=False,
                    metrics_enabled=False,
                )
            # Keyed by content, which spreads even a short burst over every partition, and so over every worker.
            sent = [producer.send(self._name(topic), payload, key=b"%x" % hash(payload)) for topic, payload in messages]
            for future in sent:
                future.get(timeout=20)

    def subscribe(self, topic: str) -> Subscription:
        session = int(1000 * self._config.kafka_session_seconds)
        with _calling():
            consumer = KafkaConsumer(
                self._name(topic),
                **self._connection,
                group_id=self._name(topic),
                enable_auto_commit=False,
                auto_offset_reset="earliest",
                allow_auto_create_topics=False,
                session_timeout_ms=session,
                heartbeat_interval_ms=session // 4,
                max_poll_interval_ms=int(1000 * self._config.kafka_poll_seconds),
                fetch_max_wait_ms=2000,
                metrics_enabled=False,
            )
        return _KafkaSubscription(consumer, self._started)


class _KafkaSubscription:
    def __init__(self, consumer: Any, started: float) -> None:
        self._consumer, self._started = consumer, started
        self._handed_out: dict[Any, Any] = {}
        self._finished: dict[Any, Any] = {}
        self._read: dict[Any, int] = {}
        self._commit_at = 0.0

    def poll(self, most: int) -> list[Delivery]:
        self._finished |= self._handed_out
        self._handed_out = {}
        if time.monotonic() >= self._commit_at:
            self._commit()
        with _calling():
            batches = self._consumer.poll(1000, most)
        # Another member may read on in a partition that this one loses.
        self._read = {where: self._read[where] for where in self._read.keys() & self._consumer.assignment()}
        self._handed_out = {where: OffsetAndMetadata(batch[-1].offset + 1, "", -1) for where, batch in batches.items()}
        self._read |= {where: batch[-1].offset + 1 for where, batch in batches.items()}
        return [
            Delivery(r.value or b"", f"{r.topic}-{r.partition}-{r.offset}", r.timestamp < 1000 * self._started)
            for batch in batches.values()
            for r in batch
        ]

    def lag(self) -> int:
        ends = ((self._consumer.highwater(where), self._read.get(where)) for where in self._consumer.assignment())
        return sum(max(end - read, 0) for end, read in ends if end and read)

    def _commit(self) -> None:
        ours = self._consumer.assignment()
        offsets, self._finished = {where: offset for where, offset in self._finished.items() if where in ours}, {}
        if offsets:
            self._commit_at = time.monotonic() + _COMMIT_SECONDS
            try:
                self._consumer.commit(offsets, timeout_ms=3000)
            except KafkaError as error:  # At worst they are delivered again.
                self._finished = offsets
                log.warning("offsets not committed: %s", error)

    def keep_alive(self) -> None:
        """Polls without taking anything, so that slow work does not look like a dead member to the group."""
        consumer = self._consumer
        try:
            consumer.pause(*consumer.assignment())
            for where, batch in consumer.poll(100).items():  # From partitions that were assigned just now.
                consumer.seek(where, batch[0].offset)
        except KafkaError as error:
            log.warning("could not poll: %s", error)
        finally:
            consumer.resume(*consumer.assignment())

    def close(self, finished: bool) -> None:
        if finished:
            self._finished |= self._handed_out
        self._commit()
        self._consumer.close(autocommit=False, timeout_ms=3000)
