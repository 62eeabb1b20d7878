"""JSON logs and Prometheus metrics. No label takes its value from a user."""

import json
import logging
from datetime import UTC, datetime

from prometheus_client import Counter, Histogram

_SECONDS = (0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300)
MESSAGES = Counter("phenostream_messages", "Messages consumed", ["stage", "result"])
HANDLING = Histogram("phenostream_message_seconds", "Time to handle a message", ["stage"], buckets=_SECONDS)
REQUESTS = Counter("phenostream_requests", "gRPC and REST requests", ["method", "code"])
FIELDS = Counter("phenostream_fields", "Fields that ended", ["assay", "status"])
SUMMARIES = Histogram("phenostream_summary_seconds", "Time to summarise a run", ["assay"], buckets=_SECONDS)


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


def start_logging(service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(service))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("phenostream_services").setLevel(logging.INFO)
    logging.captureWarnings(True)
