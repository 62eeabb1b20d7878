"""JSON logs and Prometheus metrics. No label holds users' text, and each has a bounded number of values."""

import json
import logging
import threading
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from itertools import product

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300)
MESSAGES = Counter("phenostream_messages", "Messages consumed", ["stage", "result"])
HANDLING = Histogram("phenostream_message_seconds", "Time to handle a message", ["stage"], buckets=_SECONDS)
REQUESTS = Counter("phenostream_requests", "gRPC and REST requests", ["method", "code"])
FIELDS = Counter("phenostream_fields", "Fields that ended", ["assay", "status"])
SUMMARIES = Histogram("phenostream_summary_seconds", "Time to summarise a run", ["assay"], buckets=_SECONDS)
LAG = Gauge("phenostream_lag", "Messages waiting in this replica's partitions", ["stage", "lane"])
BACKLOG = Gauge("phenostream_backlog", "Fields that were accepted and have not ended", ["assay"])
DEAD = Gauge("phenostream_dead_letters", "Dead letters on record", ["kind"])
_COUNTS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096)
POLLED = Histogram("phenostream_batch_messages", "Messages taken at once", ["stage"], buckets=_COUNTS)
BATCHES = Histogram("phenostream_batch_rows", "Tiles or crops run at once on a GPU or a TorchServe", buckets=_COUNTS)
MODELS = Gauge("phenostream_model_last_used_seconds", "When each recent model was used", ["stage", "role", "digest"])
OBJECTS = Histogram("phenostream_field_objects", "Objects in a field", ["assay"], buckets=(0, *_COUNTS))
FOCUS = Histogram(
    "phenostream_field_focus", "A field's sharpness", ["assay"], buckets=(0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1)
)
Z_PRIME = Gauge("phenostream_z_prime", "Of the latest plate that has both kinds of control", ["assay"])
PLATES = Counter("phenostream_plates", "Plates, by whether Z' reached 0.5", ["quality"])
CONTROL_CELLS = Counter("phenostream_control_cells", "Cells of negative controls", ["verdict"])
CALLS = Counter("phenostream_calls", "Specimens", ["source", "result"])
DELIVERIES = Counter("phenostream_deliveries", "Attempts to deliver a clinical result", ["destination", "result"])
UNDELIVERED = Gauge("phenostream_undelivered", "Clinical results not delivered", ["state"])
UNDELIVERED_AGE = Gauge("phenostream_undelivered_age_seconds", "Of the oldest of those", ["state"])
MOST_MODELS = 16
_models: dict[tuple[str, str, str], None] = {}
_lock = threading.Lock()


def note_models(stage: str, models: Mapping[str, str]) -> None:
    with _lock:
        for labels in ((stage, role[:20], digest[:12]) for role, digest in models.items()):
            _models[labels] = _models.pop(labels, None)
            MODELS.labels(*labels).set_to_current_time()
        while len(_models) > MOST_MODELS:
            MODELS.remove(*(oldest := next(iter(_models))))
            del _models[oldest]


def start_at_zero(metric: Counter | Histogram, *values: Iterable[str]) -> None:
    """A counter that appears with its first event hides that event from `rate`."""
    for labels in product(*values):
        metric.labels(*labels)


class _JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "message": record.getMessage(),
            **{name: getattr(record, name) for name in ("run", "field", "seconds") if hasattr(record, name)},
        }
        if record.exc_info:
            line["error"] = self.formatException(record.exc_info)
        return json.dumps(line)


def _is_no_cancelled_refresh(record: logging.LogRecord) -> bool:
    """Closing a Kafka client cancels its request for metadata, which it logs as an error."""
    return record.getMessage() != "Metadata refresh: failed Cancelled"


def start_logging(service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(service))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("phenostream_services").setLevel(logging.INFO)
    logging.getLogger("kafka.cluster").addFilter(_is_no_cancelled_refresh)
    logging.captureWarnings(True)
