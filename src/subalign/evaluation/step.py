"""The evaluate step: it scores the saved model on the stored features."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from subalign.core.domains import StoredDomain
from subalign.core.errors import SubalignError
from subalign.core.storage import replacing_folder, write_arrays, write_json, write_text
from subalign.core.text import PREDICTION_HEADER, prediction_row, write_csv
from subalign.core.workspace import Workspace
from subalign.data.answers import Answers
from subalign.evaluation.metrics import Predicted, accuracy_after_each_step, predict, target_metrics
from subalign.model import Model, load
from subalign.settings import Settings

DETAILS = "predictions.safetensors"


def evaluate(workspace: Workspace, settings: Settings) -> str:
    """Score the model, plot its alignment, and return a line that sums it up."""
    from subalign.evaluation.alignment_plots import plot_matches, plot_phi

    metrics = score(workspace)
    model = load(workspace.model)
    record = model.targets[model.main_target].record
    plot_phi(record, workspace.plots)
    plot_matches(record, workspace.plots)
    return summary(metrics)


def score(workspace: Workspace) -> dict[str, Any]:
    """Write the metrics, the predictions and the record of what was chosen."""
    model = load(workspace.model)
    metrics: dict[str, Any] = {}
    others, skipped = {}, []
    with replacing_folder(workspace.results) as results:
        for number in workspace.features.target_numbers():
            domain, answers = scored_target(workspace, model, number)
            final = predict(model.predictor(number), domain)
            before = predict(model.targets[number].source_only, domain)
            figures = target_metrics(model, number, domain, answers.labels, final, before)
            figures |= accuracy_after_each_step(model, number, domain, answers.labels)
            skipped += answers.skipped
            path = results / f"predictions_target_{number}.csv"
            if number == model.main_target:
                metrics, path = figures, workspace.predictions
                write_arrays(results / DETAILS, {**vars(final), "before": before.labels})
            else:
                others[f"target_{number}"] = figures
            write_csv(path, PREDICTION_HEADER, _rows(model, answers, final))
        _write_choices(model, results)
        write_text(results / "skipped.txt", "".join(f"{line}\n" for line in skipped))
    write_json(workspace.sizes, _sizes(model))
    write_json(workspace.metrics, metrics | others)
    return metrics | others


def scored_target(workspace: Workspace, model: Model, number: int) -> tuple[StoredDomain, Answers]:
    domain = StoredDomain(workspace.features.scored(number))
    answers = Answers.load(workspace.answers / str(number))
    if domain.info["tafe"] != model.tafe.identity or domain.info["samples"] != answers.samples:
        raise SubalignError(f"{domain.folder} belongs to another run: run the earlier stages again")
    return domain, answers


def _rows(model: Model, answers: Answers, predicted: Predicted) -> Iterator[tuple[str, str, str]]:
    for i in np.argsort(answers.positions):
        name, label = answers.names[answers.positions[i]], model.classes[predicted.labels[i]]
        yield prediction_row(name, label, predicted.confidence[i])


def _write_choices(model: Model, results: Path) -> None:
    records = [target.record for target in model.targets]
    keys = ("chosen", "objections", "scores", "alignment", "candidates")
    write_json(results / "selection.json", [{key: r[key] for key in keys} for r in records])
    write_csv(
        results / "class_shares.csv",
        ("target", "class", "before_adaptation", "after_adaptation"),
        (
            (number, name, round(first, 6), round(last, 6))
            for number, r in enumerate(records)
            for name, first, last in zip(
                model.classes, r["initial_shares"], r["shares"], strict=True
            )
        ),
    )


def _sizes(model: Model) -> dict[str, int]:
    record = model.targets[model.main_target].record
    chosen = record["alignment"]
    return {
        **({"subspace_dim": chosen["dim"]} if "dim" in chosen else {}),
        **{key: chosen[key] for key in ("source_subspaces", "target_subspaces") if key in chosen},
        "backbone_parameters": model.tafe.info["parameters"],
        "alignment_parameters": record["phi_parameters"],
        "classifier_parameters": record["classifier_parameters"],
    }


def summary(metrics: dict[str, Any]) -> str:
    if "accuracy" in metrics:
        return (
            f"accuracy: source-only {metrics['source_only_accuracy']:.1%}, "
            f"unaligned {metrics['unaligned_accuracy']:.1%}, adapted {metrics['accuracy']:.1%}"
        )
    return (
        f"no target labels; label-free score: source-only "
        f"{metrics['source_only_label_free_score']:.3f}, "
        f"adapted {metrics['label_free_score']:.3f}; "
        f"adaptation changed {metrics['changed_predictions']:.1%} of the predictions"
    )
