"""What a command says when it is done."""

import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phenostream.cli.display import say

if TYPE_CHECKING:
    from phenostream.files.results import Results

_WELLS_LISTED = 8


def _counts(line: str, summary: dict[str, Any]) -> str:
    return re.sub(r"(?<![\d,])(1 \w+)s\b", r"\1", line.format(**summary))


def _screen(results: "Results") -> None:
    summary, wells = results.run["summary"], results.wells
    found = "not scored"
    if summary["hits"] is not None:
        found = f"{summary['hits']:,} of {wells['hit'].notna().sum():,} wells are hits"
        found += f", {summary['toxic']:,} toxic" if summary["toxic"] else ""
        found += "" if summary["z_prime"] is None else f"; Z' {summary['z_prime']:.2f}"
    say("{fields:,} fields, {objects:,} cells; ".format(**summary) + found)
    for kind, called in (("hits", wells.query("hit")), ("toxic wells", wells.query("toxic and not hit"))):
        for well in called.nsmallest(_WELLS_LISTED, "rank").itertuples():
            say(_well(well))
        if len(called) > _WELLS_LISTED:
            say(f"      ...and {len(called) - _WELLS_LISTED:,} more {kind}; see wells.csv")
    for plate in results.run["plates"]:
        if plate["note"]:
            say(f"Plate {plate['plate']}: {plate['note']}", problem=True)
        if corrected := [f"{each['measure']} ({each['pattern']})" for each in plate["corrected"]]:
            say(f"Plate {plate['plate']}: corrected for position: {', '.join(corrected)}")


def _well(well: Any) -> str:
    given = well.treatment + (f" {well.dose:g} {well.unit}" if well.dose > 0 else "")
    findings = [f"{well.evidence}  q {well.q_value:.0e}"] if well.hit else []
    findings += [f"toxic: {well.cell_loss:.0%} fewer cells"] if well.toxic else []
    return "  ".join([f"{well.rank:4.0f}. {well.Metadata_Plate} {well.Metadata_Well}", given.strip(), *findings])


def _detect(results: "Results") -> None:
    summary = results.run["summary"]
    counts = ", ".join(f"{count:,} {name}" for name, count in summary["classes"].items())
    say(_counts("{fields:,} fields: ", summary) + counts)


def _fitness(results: "Results") -> None:
    say(
        _counts(
            "{fields:,} pictures, {flagged_pictures:,} flagged; {populations:,} populations", results.run["summary"]
        )
    )
    for row in results.populations.dropna(subset="proportion").head(10).itertuples():
        say(f"  {row.sample}: {row.proportion:.2f} ({row.low:.2f} to {row.high:.2f}), from {row.focal} of {row.total}")


def _identify(results: "Results") -> None:
    say(_counts("{specimens:,} specimens, {inconclusive:,} inconclusive", results.run["summary"]))
    for row in results.calls.head(10).itertuples():
        say(f"  {row.specimen}: {row.call} ({row.reason or f'{row.confidence:.1%}, from {row.patches} patches'})")


def _score(results: "Results") -> None:
    say(_counts("{cells:,} cells in {samples:,} samples; {outliers:,} outliers", results.run["summary"]))
    for row in results.comparisons.nlargest(10, "effect").itertuples():
        say(
            f"  {row.sample or row.condition}: {row.outlier_fraction:.0%} outliers, effect {row.effect:.2f}, p "
            f"{row.p_value:.1g}"
        )


def _dynamics(results: "Results") -> None:
    say(_counts("{movies:,} movies, {fields:,} frames, {tracks:,} tracks", results.run["summary"]))
    for row in results.movies.head(12).itertuples():
        spread = f", {row.spreading:.0%} spreading" if row.spreading >= 0 else ""
        say(f"  {row.sample}: median speed {row.speed:.3g} µm/min{spread}" + (f"; {row.call}" if row.call else ""))


def run(results: "Results", out: Path) -> None:
    assays = (_screen, _detect, _fitness, _identify, _score, _dynamics)
    {each.__name__: each for each in assays}[f"_{results.run['assay']}"](results)
    fields = results.fields
    fields = fields.assign(qc=fields.get("qc", ""))
    left_out = fields[((fields["status"] != "empty") | (fields["qc"] != "")) & (fields["reason"] != "")]
    for field in left_out.head(5).itertuples():
        say(f"{'Flagged' if field.qc == 'artefact' else 'Left out'} {field.file}: {field.reason}", problem=True)
    if len(left_out) > 5:
        say(f"...and {len(left_out) - 5:,} more; see fields.csv", problem=True)
    for note in results.run.get("notes", ()):
        say(note, problem=True)
    if unused := Counter(results.run["unused"].values()):
        say("Files not used: " + ", ".join(f"{count:,} ({reason})" for reason, count in unused.most_common(5)))
    say(f"Report: {out / 'report.html'}")


def _share(figure: dict[str, Any]) -> str:
    return "{value:.1%} ({low:.0%} to {high:.0%})".format(**figure) if figure["of"] else "none"


def _calls(facts: dict[str, Any]) -> None:
    say(f"On {facts['specimens']:,} unseen specimens, the best class is right for {_share(facts['specimen_accuracy'])}")
    say(f"Patches that are right: {_share(facts['patch_accuracy'])}")
    say(f"Calls issued: {_share(facts['issued'])}; of those, right: {_share(facts['issued_accuracy'])}")
    if facts["other_classes_inconclusive"]["of"]:
        say(f"Specimens of other classes that get no call: {_share(facts['other_classes_inconclusive'])}")


def _classes(facts: dict[str, Any]) -> None:
    for name, row in facts.get("classes", {}).items():
        say(
            f"  {name}: {row['outlier_fraction']:.0%} outliers"
            + ("" if row["normal"] else f", AUROC {row['auroc']:.3f}")
        )
    if facts.get("auroc"):
        say(f"AUROC {facts['auroc']:.3f}")


def training(manifest: dict[str, Any], out: Path) -> None:
    checked, trained = manifest["validation"], manifest["training"]
    if manifest["task"] == "detector":
        masks = "" if checked["mask_ap50"] is None else f", mask AP50 {checked['mask_ap50']:.3f}"
        say("Trained on {objects:,} objects in {images:,} images, for {steps:,} steps".format(**trained))
        say(f"On {checked['images']:,} validation images: box AP50 {checked['box_ap50']:.3f}{masks}")
        return say(f"Model ({'int8' if checked['int8'] else 'float'}): {out}")
    if manifest["task"] == "classifier":
        say("Trained on {patches:,} patches of {specimens:,} specimens".format(**trained))
        _calls(checked)
        bounds = {"all calls": checked["errors"], **checked["errors_by_call"]}
        if above := {
            n: e["error_rate_at_most"] for n, e in bounds.items() if e["error_rate_at_most"] > checked["error_rate"]
        }:
            listed = ", ".join(f"{bound:.1%} for {name}" for name, bound in above.items())
            say(
                f"Too few specimens to show an error rate of {checked['error_rate']:.1%}. The 95% bound is {listed}",
                problem=True,
            )
    else:
        say(f"Learnt from {trained['cells']:,} cells; the cutoff is from {checked['held_out_cells']:,} held out")
        if (checked["held_out_cells"] + 1) * manifest["control_outliers"] < 1:
            say(f"Those are too few to keep false outliers to {manifest['control_outliers']:.0%}", problem=True)
        _classes(checked)
    return say(f"Model: {out}")


def evaluation(facts: dict[str, Any], out: Path | None) -> None:
    for problem in facts["problems"][:10]:
        say(problem, problem=True)
    {"detector": _detections, "classifier": _calls}.get(facts["task"], _classes)(facts)
    if out:
        say(f"Report: {out / 'report.html'}")


def _detections(facts: dict[str, Any]) -> None:
    for kind in ("box", "mask"):
        if facts[kind]:
            say("{}: AP {ap:.3f}, AP50 {ap50:.3f}, AP75 {ap75:.3f}, recall {recall:.3f}".format(kind, **facts[kind]))
    say("At the thresholds: " + ", ".join(f"{name} {facts[name] or 0:.3f}" for name in ("precision", "recall", "f1")))
    say(
        "{correct:,} correct, {misclassifications:,} misclassified, {blind_spots:,} blind spots, "
        "{hallucinations:,} hallucinations, {double_counts:,} double counts".format(**facts)
    )
    if facts["comparison"]:
        say("Against the other data: chi-squared {chi2:.2f}, p = {p_value:.3g}".format(**facts["comparison"]))
    say(f"{len(facts['label_errors']):,} likely label errors")
