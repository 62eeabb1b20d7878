"""Personal tokens, and clinical records."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _columns(kind: type, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind(), nullable=False) for name in names]


def _keep_for_good(table: str) -> None:
    refusal = f"'{table} is append-only'"
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER {table}_{change} BEFORE {change} ON {table} BEGIN SELECT RAISE(ABORT, {refusal}); END"
            )
        return
    op.execute(f"CREATE FUNCTION {table}_kept() RETURNS trigger AS $$ BEGIN RAISE {refusal}; END $$ LANGUAGE plpgsql")
    op.execute(f"CREATE TRIGGER kept BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} EXECUTE FUNCTION {table}_kept()")


def upgrade() -> None:
    for name in ("person", "role"):
        op.add_column("tokens", sa.Column(name, sa.Text(), nullable=False, server_default=""))
    op.create_table(
        "approvals",
        *_columns(sa.Text, "project", "digest"),
        *_columns(sa.JSON, "content"),
        *_columns(sa.Boolean, "withdrawn"),
        sa.PrimaryKeyConstraint("project", "digest"),
    )
    op.create_table(
        "accessions",
        *_columns(sa.Text, "project", "accession", "patient"),
        sa.PrimaryKeyConstraint("project", "accession"),
    )
    op.create_table(
        "cases",
        *_columns(sa.Text, "id", "project", "request_digest", "status"),
        *_columns(sa.Integer, "version"),
        *_columns(sa.Double, "created"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("project", "request_digest"),
    )
    op.create_index("ix_cases_newest", "cases", ["project", "created"])
    for table, more in (("reports", _columns(sa.JSON, "content")), ("unrouted", _columns(sa.Text, "project"))):
        op.create_table(
            table,
            *_columns(sa.Text, "case_id"),
            *_columns(sa.Integer, "version"),
            *more,
            sa.PrimaryKeyConstraint("case_id", "version"),
        )
    op.create_table(
        "deliveries",
        *_columns(sa.Text, "id", "project", "case_id", "destination", "state", "detail"),
        *_columns(sa.Integer, "version", "attempts"),
        *_columns(sa.LargeBinary, "payload"),
        *_columns(sa.Double, "created", "due"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "audit",
        sa.Column("number", sa.Integer(), primary_key=True),
        *_columns(sa.Text, "project", "actor", "action", "case_id"),
        *_columns(sa.Double, "time"),
        *_columns(sa.JSON, "details"),
    )
    for table, column in (("deliveries", "case_id"), ("deliveries", "state"), ("audit", "case_id")):
        op.create_index(f"ix_{table}_{column}", table, [column])
    for table in ("audit", "reports"):
        _keep_for_good(table)
