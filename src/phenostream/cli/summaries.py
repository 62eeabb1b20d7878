"""What `train` and `evaluate` say when they are done."""

from pathlib import Path
from typing import Any

from phenostream.cli.display import say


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
