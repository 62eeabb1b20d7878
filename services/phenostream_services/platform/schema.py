"""The ledger's tables. A change here needs a migration. Times are seconds since 1970."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()


def _run_id(primary_key: bool = True) -> Column:
    return Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=primary_key)


tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("created", Double, nullable=False),
    # These two are empty unless the token is one person's.
    Column("person", Text, nullable=False, server_default=""),
    Column("role", Text, nullable=False, server_default=""),
)

models = Table(
    "models",
    metadata,
    Column("project", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("task", Text, nullable=False),
    Column("created", Double, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("request_key", Text, nullable=False),
    Column("request_digest", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("assay", Text, nullable=False),
    Column("settings", Text, nullable=False),
    Column("models", JSON, nullable=False),
    Column("created", Double, nullable=False),
    # open, sealed, done, failed, cancelled, or deleting.
    Column("state", Text, nullable=False, index=True),
    Column("reason", Text, nullable=False, default=""),
    Column("accepted", Integer, nullable=False, default=0),
    Column("ended", Integer, nullable=False, default=0),
    Column("failed", Integer, nullable=False, default=0),
    # The collector that holds `lease` is summarising, until `lease_until`.
    Column("lease", Text, nullable=False, default=""),
    Column("lease_until", Double, nullable=False, default=0),
    Column("attempts", Integer, nullable=False, default=0),
    Column("revision", Text, nullable=False, default=""),
    Column("results", JSON, nullable=False, default=[]),
    Column("needs_cleaning", Boolean, nullable=False, default=False, index=True),
    UniqueConstraint("project", "request_key"),
)

# What is large and seldom read, apart from the row that every field updates.
sheets = Table(
    "sheets",
    metadata,
    _run_id(),
    Column("name", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("origin", JSON, nullable=False),
    Column("unused", JSON, nullable=False, default={}),
)

fields = Table(
    "fields",
    metadata,
    _run_id(),
    Column("name", Text, primary_key=True),
    Column("key", Text, nullable=False),
    Column("source", LargeBinary, nullable=False),
    Column("plate", Text, nullable=False),
    Column("well", Text, nullable=False),
    Column("accepted", Double, nullable=False),
    # pending, then ok, empty or failed.
    Column("status", Text, nullable=False),
    # The outbox: a pending field is published whenever `due` has passed.
    Column("sends", BigInteger, nullable=False, default=0),
    Column("due", Double, nullable=False, default=0),
    Column("outcome", LargeBinary),
    Column("result", Text, nullable=False, default=""),
    # The provisional reference that it was last sent to be scored against, and its score.
    Column("reference", Text, nullable=False, default=""),
    Column("score", LargeBinary),
    Index("ix_fields_outbox", "run_id", "status", "sends", "accepted"),
    Index("ix_fields_plate", "run_id", "plate"),
)

plates = Table(
    "plates",
    metadata,
    _run_id(),
    Column("plate", Text, primary_key=True),
    Column("reference", Text, nullable=False),
    Column("note", Text, nullable=False),
    # Whether the plate's own controls have been looked at.
    Column("settled", Boolean, nullable=False),
)

dead_letters = Table(
    "dead_letters",
    metadata,
    Column("id", Text, primary_key=True),
    # These three are empty for a message that could not be read.
    Column("project", Text, nullable=False),
    _run_id(primary_key=False),
    Column("field", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    Column("reason", Text, nullable=False),
    Column("created", Double, nullable=False),
)

approvals = Table(
    "approvals",
    metadata,
    Column("project", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("content", JSON, nullable=False),
    Column("withdrawn", Boolean, nullable=False),
)

accessions = Table(
    "accessions",
    metadata,
    Column("project", Text, primary_key=True),
    Column("accession", Text, primary_key=True),
    Column("patient", Text, nullable=False),
)

cases = Table(
    "cases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("request_digest", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("created", Double, nullable=False),
    UniqueConstraint("project", "request_digest"),
    Index("ix_cases_newest", "project", "created"),
)

# Every version of every case. The database refuses to change or delete a row of this table or of `audit`.
reports = Table(
    "reports",
    metadata,
    Column("case_id", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("content", JSON, nullable=False),
)

# Versions that the collector has not yet given their deliveries.
unrouted = Table(
    "unrouted",
    metadata,
    Column("case_id", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("project", Text, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("case_id", Text, nullable=False, index=True),
    Column("version", Integer, nullable=False),
    Column("destination", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    Column("state", Text, nullable=False, default="pending", index=True),
    Column("detail", Text, nullable=False, default=""),
    Column("attempts", Integer, nullable=False, default=0),
    Column("created", Double, nullable=False),
    Column("due", Double, nullable=False, default=0),
)

audit = Table(
    "audit",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("project", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("case_id", Text, nullable=False, index=True),
    Column("details", JSON, nullable=False),
)
