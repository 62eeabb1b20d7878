"""Which models may be used on patients' specimens."""

import re
from dataclasses import dataclass

from google.protobuf.json_format import ParseDict
from sqlalchemy import select

from phenostream.assays import Recipe, find_assay
from phenostream.running.client.messages import as_json
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.v1.clinical_pb2 import Approval
from phenostream_services.clinical.records import record
from phenostream_services.platform.access import Caller
from phenostream_services.platform.config import Config
from phenostream_services.platform.faults import Invalid, NotFound, WrongState
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.models import stored_manifest
from phenostream_services.platform.schema import approvals, models

MOST_CODES = 1000


def check_line(longest: int, needed: bool = True, **texts: str) -> None:
    """The message never repeats the text, which may be a patient's."""
    for what, text in texts.items():
        if (needed and not text.strip()) or len(text) > longest or re.search(r"[\x00-\x1f\x7f-\x9f]", text):
            raise Invalid(f"the {what} must be one line of {'1' if needed else 'up'} to {longest} characters")


@dataclass(frozen=True)
class Approvals:
    config: Config
    ledger: Ledger

    def approve(self, caller: Caller, approval: Approval) -> Approval:
        caller.must_be("administrator")
        check_line(200, False, name=approval.name, validation=approval.validation)
        check_line(200, not approval.withdrawn, preparation=approval.preparation, magnification=approval.magnification)
        for each in approval.codes[: MOST_CODES + 1]:
            check_line(200, organism=each.organism)
            if not re.fullmatch(r"([0-9]{6,18})?", each.snomed) or len(approval.codes) > MOST_CODES:
                raise Invalid(f"a SNOMED CT code has from 6 to 18 digits, and a model has at most {MOST_CODES} codes")
        if not re.fullmatch("[0-9a-f]{64}", approval.digest):
            raise Invalid("a model is approved by its whole digest")
        stored = self.ledger.row(select(models.c.name).filter_by(project=caller.project, digest=approval.digest))
        if not stored:
            raise NotFound("the project has no model of that digest; upload it first")
        model, assay = stored_manifest(self.config, caller.project, approval.digest), find_assay("identify")
        assay.check_run(Recipe(assay.name, assay.settings(), {"model": model}), None)
        approval.name, approval.administrator = approval.name or stored.name, caller.person
        approval.classes[:] = ClassifierSpec.of(model).classes
        values = {"content": as_json(approval), "withdrawn": approval.withdrawn}
        row = self.ledger.insert(approvals).values(project=caller.project, digest=approval.digest, **values)
        with self.ledger.transaction() as connection:
            connection.execute(row.on_conflict_do_update(index_elements=["project", "digest"], set_=values))
            record(
                connection,
                caller.project,
                caller.actor,
                "withdrew" if approval.withdrawn else "approved",
                **as_json(approval),
            )
        return approval

    def listed(self, project: str) -> list[Approval]:
        rows = self.ledger.rows(select(approvals.c.content).filter_by(project=project).order_by(approvals.c.digest))
        return [ParseDict(row.content, Approval()) for row in rows]

    def chosen(self, project: str, wanted: str) -> Approval:
        standing = [each for each in self.listed(project) if not each.withdrawn]
        fitting = [each for each in standing if wanted in ("", each.name, each.digest, f"{each.name}@{each.digest}")]
        if len(fitting) > 1:
            raise Invalid(
                f"name one of the approved models: {', '.join(f'{each.name}@{each.digest}' for each in fitting)}"
            )
        if not fitting:
            raise WrongState(
                f"no {'such ' if wanted else ''}model is approved; an administrator must approve one first"
            )
        return fitting[0]
