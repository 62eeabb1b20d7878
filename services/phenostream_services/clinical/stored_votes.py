"""The votes that are kept with a case, for as long as the case is."""

from phenostream.data import archive
from phenostream.data.field_result import FieldResult, OtherFormat
from phenostream.data.objects import Objects
from phenostream.data.records import Outcome
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import Evidence
from phenostream.stages.classification.votes import with_votes


def read_votes(data: bytes, spec: ClassifierSpec) -> FieldResult:
    """One picture's, in today's format or in that of 0.2.0, which had no number."""
    try:
        return FieldResult.from_bytes(data)
    except OtherFormat as other:
        if other.version:
            raise
    facts, arrays = archive.unpack(data)
    patches = Objects.found(arrays["boxes"]).with_columns(blank=arrays["blank"])
    patches = with_votes(patches, Evidence(arrays["scores"], arrays["strangeness"], arrays["focus"]), spec)
    return FieldResult(Outcome.from_dict(facts["outcome"]), patches, previews={"picture": arrays["picture"]})
