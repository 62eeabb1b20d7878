"""What `train` and `evaluate` say when they are done."""

from pathlib import Path
from typing import Any

from phenostream.cli.display import say


def _share(figure: dict[str, Any]) -> str:
    """A proportion and its confidence interval: `92.5% (88% to 96%)`."""
    return "{value:.1%} ({low:.0%} to {high:.0%})".format(**figure) if figure["of"] else "none"


def _calls(facts: dict[str, Any]) -> None:
    say(f"On {facts['specimens']:,} unseen specimens, the best class is right for {_share(facts['specimen_accuracy'])}")
    say(f"Patches that are right: {_share(facts['patch_accuracy'])}")
    say(f"Calls issued: {_share(facts['issued'])}; of those, right: {_share(facts['issued_accuracy'])}")
    if facts["other_classes_inconclusive"]["of"]:
        say(f"Specimens of other classes that get no call: {_share(facts['other_classes_inconclusive'])}")


def _classes(facts: dict[str, Any]) -> None:
    for name, row in facts.get("classes", {}).items():
        auroc = "" if row["normal"] else f", AUROC {row['auroc']:.3f}"
        say(f"  {name}: {row['outlier_fraction']:.0%} outliers{auroc}")
    if facts.get("auroc"):
        say(f"AUROC {facts['auroc']:.3f}")


def training(manifest: dict[str, Any], out: Path) -> None:
    """Print what the model in `out` learnt from, and how it did on the data that was held out."""
    if manifest["task"] == "detector":
        _detector_training(manifest)
        precision = "int8" if manifest["validation"]["int8"] else "float"
        say(f"Model ({precision}): {out}")
        return
    if manifest["task"] == "classifier":
        _classifier_training(manifest)
    else:
        _novelty_training(manifest)
    say(f"Model: {out}")


def _detector_training(manifest: dict[str, Any]) -> None:
    validation = manifest["validation"]
    masks = "" if validation["mask_ap50"] is None else f", mask AP50 {validation['mask_ap50']:.3f}"
    say("Trained on {objects:,} objects in {images:,} images, for {steps:,} steps".format(**manifest["training"]))
    say(f"On {validation['images']:,} validation images: box AP50 {validation['box_ap50']:.3f}{masks}")


def _classifier_training(manifest: dict[str, Any]) -> None:
    validation = manifest["validation"]
    say("Trained on {patches:,} patches of {specimens:,} specimens".format(**manifest["training"]))
    _calls(validation)

    target = validation["error_rate"]
    errors_by_call = {"all calls": validation["errors"], **validation["errors_by_call"]}
    bounds = {call: errors["error_rate_at_most"] for call, errors in errors_by_call.items()}
    too_high = ", ".join(f"{bound:.1%} for {call}" for call, bound in bounds.items() if bound > target)
    if too_high:
        say(f"Too few specimens to show an error rate of {target:.1%}. The 95% bound is {too_high}", problem=True)


def _novelty_training(manifest: dict[str, Any]) -> None:
    validation = manifest["validation"]
    held_out = validation["held_out_cells"]
    say(f"Learnt from {manifest['training']['cells']:,} cells; the cutoff is from {held_out:,} held out")
    if (held_out + 1) * manifest["control_outliers"] < 1:
        say(f"Those are too few to keep false outliers to {manifest['control_outliers']:.0%}", problem=True)
    _classes(validation)


def evaluation(facts: dict[str, Any], out: Path | None) -> None:
    """Print the first ten problems with the data, the model's figures, and where the report is if there is one."""
    for problem in facts["problems"][:10]:
        say(problem, problem=True)
    if facts["task"] == "detector":
        _detections(facts)
    elif facts["task"] == "classifier":
        _calls(facts)
    else:
        _classes(facts)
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
