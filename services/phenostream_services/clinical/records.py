"""Cases and the audit trail in the ledger. Versions of a case and entries of the trail are only ever added."""

import time
from typing import Any

from google.protobuf.json_format import ParseDict
from sqlalchemy import Connection, select

from phenostream.running.client.messages import as_json
from phenostream.v1.clinical_pb2 import Case
from phenostream_services.platform.schema import audit, cases, reports, unrouted

LATEST = select(reports.c.content).join(
    cases, (cases.c.id == reports.c.case_id) & (cases.c.version == reports.c.version)
)


def read_case(content: dict[str, Any]) -> Case:
    return ParseDict(content, Case())


def record(connection: Connection, project: str, actor: str, action: str, case_id: str = "", **details: Any) -> None:
    entry = {"project": project, "time": time.time(), "actor": actor, "action": action, "case_id": case_id}
    connection.execute(audit.insert(), entry | {"details": details})


def add_version(connection: Connection, project: str, case: Case) -> None:
    which = {"case_id": case.id, "version": case.version}
    connection.execute(reports.insert(), which | {"content": as_json(case)})
    connection.execute(unrouted.insert(), which | {"project": project})
