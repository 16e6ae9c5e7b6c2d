"""Targets added one after another (deep paper, section III-E), from their stored features."""

from dataclasses import dataclass, replace

import numpy as np

from subalign.alignment.nearest_neighbor import fit_nearest_neighbor
from subalign.alignment.predictor import Adaptation, Linear, Predictor
from subalign.alignment.selection import Baseline, adapt_target
from subalign.alignment.task import Task
from subalign.core.arrays import Indices, Mask, Matrix, sample_indices, stratified_indices
from subalign.core.domains import StoredDomain
from subalign.core.rows import RowPair, sample_size
from subalign.core.storage import read_arrays
from subalign.settings import Settings
from subalign.subspaces.candidates import SubspacePair, fit_candidates
from subalign.tafe.spec import SOURCE_ONLY, TAFE, SavedTafe, classifier_file


@dataclass(frozen=True)
class Pool:
    """The source, joined by each aligned and pseudo-labelled target."""

    features: Matrix
    labels: Indices
    held_out: Mask


def _source_sample(source: StoredDomain, seed: int) -> Indices:
    sample = stratified_indices(source.labels, sample_size(source.features.shape[1]), seed)
    return np.union1d(sample, np.flatnonzero(source.held_out))


def _target_sample(target: StoredDomain, seed: int) -> Indices:
    return sample_indices(len(target), sample_size(target.features.shape[1]), seed)


def first_task(
    source: StoredDomain, target: StoredDomain, tafe: SavedTafe, settings: Settings
) -> Task:
    rows = _source_sample(source, settings.seed)
    pool = Pool(source.features[rows], source.labels[rows], source.held_out[rows])
    task = _task(pool, target, _trained_classifier(tafe, TAFE), settings)
    return replace(task, drawn_from=RowPair(source.features, source.labels, target.features))


def adapt_first(
    source: StoredDomain,
    target: StoredDomain,
    pairs: list[SubspacePair],
    tafe: SavedTafe,
    settings: Settings,
) -> tuple[Adaptation, Pool]:
    task, baseline = first_task(source, target, tafe, settings), None
    classifier = _trained_classifier(tafe, SOURCE_ONLY)
    if classifier:
        every_row = source.features_of(source_only_network=True)
        rows = every_row[_source_sample(source, settings.seed)]
        predictor = scored = Predictor(classifier, source_only_network=True)
        if settings.align.classifier == "nearest_neighbor":
            seen = ~task.held_out
            neighbor = fit_nearest_neighbor(every_row, source.labels, settings.align)
            predictor = replace(predictor, classifier=neighbor)
            scored = Predictor(fit_nearest_neighbor(rows[seen], task.labels[seen], settings.align))
        correct = scored.logits(rows[task.held_out]).argmax(1) == task.labels[task.held_out]
        baseline = Baseline(predictor, _rows_for(predictor, target, settings), correct)
    adaptation = adapt_target(task, pairs, baseline)
    return adaptation, _joined(task, adaptation, target)


def adapt_next(
    pool: Pool, earlier: list[Adaptation], target: StoredDomain, tafe: SavedTafe, settings: Settings
) -> tuple[Adaptation, Pool]:
    classifier = _trained_classifier(tafe, TAFE)
    latest = earlier[-1].final.classifier
    if classifier and earlier[-1].in_source_space and isinstance(latest, Linear):
        classifier = latest
    task = _task(pool, target, classifier, settings)
    pairs = fit_candidates(pool.features, target.features, task.class_count, settings)
    source_only = earlier[0].source_only
    baseline = Baseline(source_only, _rows_for(source_only, target, settings))
    adaptation = adapt_target(task, pairs, baseline)
    return adaptation, _joined(task, adaptation, target)


def _trained_classifier(tafe: SavedTafe, network: str) -> Linear | None:
    return (
        Linear(**read_arrays(classifier_file(tafe.folder, network))) if tafe.was_trained else None
    )


def _task(pool: Pool, target: StoredDomain, classifier: Linear | None, settings: Settings) -> Task:
    rows = target.features[_target_sample(target, settings.seed)]
    classes = int(pool.labels.max()) + 1
    whole = RowPair(pool.features, pool.labels, target.features)
    return Task(
        pool.features, pool.labels, pool.held_out, classes, rows, settings, classifier, whole
    )


def _rows_for(predictor: Predictor, target: StoredDomain, settings: Settings) -> Matrix:
    return target.features_of(predictor.source_only_network)[_target_sample(target, settings.seed)]


def _joined(task: Task, adaptation: Adaptation, target: StoredDomain) -> Pool:
    final = adaptation.final
    guesses = final.probabilities(_rows_for(final, target, task.settings)).argmax(1)
    # The closed forms move the source instead, so their targets join as they are.
    aligned = final.mapping(task.target) if adaptation.in_source_space else task.target
    labels = np.concatenate([task.labels, guesses])
    keep = stratified_indices(labels, sample_size(task.source.shape[1]), task.settings.seed)
    return Pool(
        np.concatenate([task.source, aligned], dtype=np.float32)[keep],
        labels[keep],
        np.concatenate([task.held_out, np.zeros(len(guesses), bool)])[keep],
    )
