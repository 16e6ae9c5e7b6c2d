"""A model's predictions on stored features, and how good they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from subalign.alignment.predictor import Predictor
from subalign.core.arrays import Indices, Vector
from subalign.core.domains import StoredDomain
from subalign.model import Model

_CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Predicted:
    labels: Indices
    confidence: Vector


def predict(predictor: Predictor, domain: StoredDomain) -> Predicted:
    rows = domain.features_of(predictor.source_only_network)
    blocks = [(block.argmax(1), block.max(1)) for block in predictor.probability_blocks(rows)]
    return Predicted(*(np.concatenate(part) for part in zip(*blocks, strict=True)))


def accuracy(predicted: Indices, truth: Indices) -> float:
    """Over the labelled samples. One of a class that the source lacks is an error."""
    return float((predicted == truth)[truth >= 0].mean())


def mean_class_accuracy(predicted: Indices, truth: Indices) -> float:
    return float(
        np.mean([(predicted[truth == c] == c).mean() for c in np.unique(truth[truth >= 0])])
    )


def calibration_error(predicted: Predicted, truth: Indices) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, in equal bins."""
    known = truth >= 0
    confidence, correct = predicted.confidence[known], (predicted.labels == truth)[known]
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(confidence))


def target_metrics(
    model: Model,
    number: int,
    domain: StoredDomain,
    truth: Indices,
    final: Predicted,
    before: Predicted,
) -> dict[str, Any]:
    """`before` is the source-only model's prediction."""
    adaptation = model.targets[number]
    record = adaptation.record
    metrics: dict[str, Any] = {}
    if (truth >= 0).any():
        metrics = {
            "accuracy": accuracy(final.labels, truth),
            "mean_class_accuracy": mean_class_accuracy(final.labels, truth),
            "source_only_accuracy": accuracy(before.labels, truth),
            "unaligned_accuracy": accuracy(predict(adaptation.unaligned, domain).labels, truth),
            "aligned_accuracy": accuracy(predict(adaptation.aligned, domain).labels, truth),
            "gain": accuracy(final.labels, truth) - accuracy(before.labels, truth),
            "calibration_error": calibration_error(final, truth),
        }
        if number:
            deployed = predict(model.predictor(number - 1, after=number - 1), domain)
            metrics["previous_model_accuracy"] = accuracy(deployed.labels, truth)
    metrics |= {
        "source_accuracy": record["source_accuracy"],
        "label_free_score": record["scores"][record["chosen"]],
        "source_only_label_free_score": record["scores"]["source_only"],
        "mean_confidence": float(final.confidence.mean()),
        "changed_predictions": float((final.labels != before.labels).mean()),
    }
    return {key: round(value, 6) for key, value in metrics.items() if value is not None}


def accuracy_after_each_step(
    model: Model, number: int, domain: StoredDomain, truth: Indices
) -> dict[str, float]:
    if len(model.targets) == 1 or not (truth >= 0).any():
        return {}
    return {
        f"accuracy_after_target_{step}": round(
            accuracy(predict(model.predictor(number, after=step), domain).labels, truth), 6
        )
        for step in range(number, len(model.targets))
    }
