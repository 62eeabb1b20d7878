"""The worker loop: consuming, retrying, dead letters, metrics and draining, for every service."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress

from google.protobuf.message import DecodeError

from phenostream.running.workers import Crash
from phenostream.v1.fields_pb2 import DeadMessage, FieldTask
from phenostream_services.platform import observability, tracing
from phenostream_services.platform.faults import NotFound, Unavailable
from phenostream_services.platform.store import Store, get, put
from phenostream_services.platform.topics import DEAD_LETTERS, Bus, Delivery
from phenostream_services.platform.versions import OtherRelease

log = logging.getLogger(__name__)
MOST_DEATHS = 3
_WITH_NETWORKS = ("detection", "classification", "anomaly")

Handler = Callable[[bytes], list[tuple[str, bytes]]]
"""From a payload to the messages that follow from it, once its outputs are durable."""
BatchHandler = Callable[[list[bytes]], list[bool]]
"""A quicker way for many messages from which nothing follows. It says which it dealt with."""


def patiently(stop: threading.Event, action: Callable[[], object]) -> bool:
    """Do it, however long its parts are down. False if the service was stopped first."""
    delay = 0.2
    while True:
        try:
            action()
        except Unavailable as error:
            log.warning("will try again: %s", error)
            if stop.wait(delay):
                return False
            delay = min(2 * delay, 2.0)
        else:
            return True


def _task(payload: bytes) -> FieldTask:
    with suppress(DecodeError):
        return FieldTask.FromString(payload)
    return FieldTask()


@dataclass(frozen=True)
class Consumer:
    bus: Bus
    store: Store
    topic: str
    handle: Handler
    threads: int
    stop: threading.Event
    handle_all: BatchHandler | None = None

    def run(self) -> None:
        """Until `stop`. Messages in hand are finished and committed first."""
        with ThreadPoolExecutor(self.threads, self.topic) as pool:
            patiently(self.stop, lambda: self._consume(pool))

    def _consume(self, pool: ThreadPoolExecutor) -> None:
        subscription = self.bus.subscribe(self.topic)
        finished = True
        stage, _, lane = self.topic.partition(".")
        observability.start_at_zero(observability.MESSAGES, [stage], ("handled", "retried", "dead"))
        for histogram in (observability.HANDLING, observability.POLLED):
            observability.start_at_zero(histogram, [stage])

        def done(*actions: Callable[[], object]) -> bool:
            futures = [pool.submit(patiently, self.stop, action) for action in actions]
            while wait(futures, timeout=1).not_done:
                subscription.keep_alive()
            return all(future.result() for future in futures)

        try:
            while not self.stop.is_set():
                batch = subscription.poll(500 if self.handle_all else 4 * self.threads)
                finished = False
                observability.LAG.labels(stage, lane).set(subscription.lag())
                if batch:
                    observability.POLLED.labels(stage).observe(len(batch))
                if batch and self.handle_all and not done(partial(self._together, batch)):
                    return
                # Inherited messages go one at a time, so that a death can be laid at the right one's door.
                for group in ([each] for each in batch) if any(each.inherited for each in batch) else [batch]:
                    following: list[tuple[str, bytes]] = []
                    if not done(*(partial(self._deliver, delivery, following) for delivery in group)):
                        return
                    if following and not done(partial(self.bus.publish, following)):
                        return
                finished = True
        finally:
            subscription.close(finished)

    def _together(self, batch: list[Delivery]) -> None:
        """Leaves in `batch` what must be handled singly."""
        assert self.handle_all
        stage, start = self.topic.partition(".")[0], time.perf_counter()
        try:
            dealt_with = self.handle_all([each.payload for each in batch])
        except Unavailable:
            raise
        except Exception:  # Singly, the one at fault is found.
            return
        for each in compress(batch, dealt_with):
            with tracing.span(stage, _task(each.payload)):
                observability.HANDLING.labels(stage).observe((time.perf_counter() - start) / len(batch))
        observability.MESSAGES.labels(stage, "handled").inc(sum(dealt_with))
        batch[:] = [each for each, gone in zip(batch, dealt_with, strict=True) if not gone]

    def _deliver(self, delivery: Delivery, following: list[tuple[str, bytes]]) -> None:
        following.extend(self._attempt(delivery))

    def _attempt(self, delivery: Delivery) -> list[tuple[str, bytes]]:
        stage, start = self.topic.partition(".")[0], time.perf_counter()
        task = _task(delivery.payload)
        about = {"run": task.run_id, "field": task.source.field}
        try:
            with tracing.span(stage, task):
                following = self._counting_deaths(delivery) if delivery.inherited else self.handle(delivery.payload)
        except Unavailable:
            observability.MESSAGES.labels(stage, "retried").inc()
            raise
        except OtherRelease as error:
            observability.MESSAGES.labels(stage, "retried").inc()
            log.warning("%s: left to be sent again: %s", stage, error, extra=about)
            return []
        except Exception as error:
            observability.MESSAGES.labels(stage, "dead").inc()
            log.warning("%s: dead letter", stage, exc_info=True, extra=about)
            reason = str(error) if isinstance(error, Crash | NotFound) else f"{type(error).__name__}: {error}"
            letter = DeadMessage(topic=self.topic, payload=delivery.payload[: 2**19], reason=reason[:1000])
            return [] if self.topic == DEAD_LETTERS else [(DEAD_LETTERS, letter.SerializeToString())]
        seconds = time.perf_counter() - start
        observability.MESSAGES.labels(stage, "handled").inc()
        observability.HANDLING.labels(stage).observe(seconds)
        observability.note_models(stage, task.models if stage in _WITH_NETWORKS else {})
        log.info("%s: handled", stage, extra={**about, "seconds": round(seconds, 3)})
        return following

    def _counting_deaths(self, delivery: Delivery) -> list[tuple[str, bytes]]:
        """The mark outlives this process only if the message kills it, as by the container's memory limit."""
        key, deaths = f"attempts/{delivery.id}", 0
        with suppress(NotFound):
            deaths = int(get(self.store, key))
        try:
            if deaths >= MOST_DEATHS:
                raise Crash(f"its service died {deaths} times while handling it")
            put(self.store, key, b"%d" % (deaths + 1))
            return self.handle(delivery.payload)
        finally:
            self.store.delete([key])
