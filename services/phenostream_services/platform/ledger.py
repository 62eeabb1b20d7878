"""The ledger's database: PostgreSQL, or SQLite in the home folder."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection, Row, exc
from sqlalchemy.dialects import postgresql, sqlite

from phenostream_services.platform.config import Config, reveal
from phenostream_services.platform.faults import Unavailable

_MIGRATION_LOCK = 0x7068656E
_PRIVATE: dict[str, Any] = {"hide_parameters": True}
"""Or a failed statement would put patients' identifiers in the log."""


class Ledger:
    def __init__(self, config: Config) -> None:
        url = sql.make_url(reveal(config.database_url) or f"sqlite:///{config.home / 'ledger.sqlite'}")
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self._writer: Any = threading.RLock() if self._is_sqlite else nullcontext()
        if self._is_sqlite:
            self.engine = sql.create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, **_PRIVATE)
            sql.event.listen(self.engine, "connect", _configure_sqlite)
        else:
            url = url.set(drivername="postgresql+psycopg")
            self.engine = sql.create_engine(
                url, connect_args={"connect_timeout": 5}, pool_size=8, max_overflow=8, **_PRIVATE
            )
        self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Lock a run's row before any of its fields, so that no two transactions wait for each other."""
        with _calling(), self._writer, self.engine.begin() as connection:
            yield connection

    def rows(self, query: sql.Executable, **values: Any) -> Sequence[Row]:
        with _calling(), self._reader.connect() as connection:
            return connection.execute(query, values).all()

    def row(self, query: sql.Executable, **values: Any) -> Row | None:
        return next(iter(self.rows(query, **values)), None)

    def change(self, statement: sql.Executable, **values: Any) -> int:
        """Returns how many rows it changed."""
        with self.transaction() as connection:
            return connection.execute(statement, values).rowcount

    def insert(self, table: sql.Table) -> Any:
        """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return (sqlite.insert if self._is_sqlite else postgresql.insert)(table)

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config as AlembicConfig
        from alembic.runtime.migration import MigrationContext
        from alembic.script import ScriptDirectory

        with self.transaction() as connection:
            lock = "BEGIN IMMEDIATE" if self._is_sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            connection.exec_driver_sql(lock)
            alembic = AlembicConfig(attributes={"connection": connection})
            alembic.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            # Migrations only add, so a release that was rolled back to can work on a later one's ledger.
            known = {None, *(each.revision for each in ScriptDirectory.from_config(alembic).walk_revisions())}
            if MigrationContext.configure(connection).get_current_revision() in known:
                command.upgrade(alembic, "head")


@contextmanager
def _calling() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        raise Unavailable(f"the ledger: {getattr(error, 'orig', error)}") from error


def _configure_sqlite(connection: Any, record: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
