"""Self-training by selective pseudo-labelling in learned subspaces (after Wang and Breckon)."""

from dataclasses import replace

import numpy as np

from subalign.alignment.class_space import ClassSpace, class_means, class_sums
from subalign.alignment.predictor import Projection, SelfTrained
from subalign.alignment.target_shares import TargetShares
from subalign.core.arrays import Indices, Matrix, softmax, unit_rows
from subalign.core.rows import RowPair, chunks

_ROUNDS = 6
_CLUSTERING_STEPS = 7
_TEMPERATURE = 0.05
_SOURCE_PSEUDO_COUNT = 4  # a class with few target rows stays near its source centre
_SOURCE_WEIGHT = 0.2
_PRIOR_WEIGHT = 2
_SHIFT_PSEUDO_COUNT = 20


def self_train(
    space: ClassSpace, shares: TargetShares, whole: RowPair | None = None
) -> SelfTrained:
    """Each round clusters the target from the source's class centres, then adds a growing share
    of each class's surest rows to the data from which the subspaces are learned.

    If `space` holds only a sample, a last pass over the `whole` domains sets the centres.
    """
    count = len(space.target)
    shift = shares.shift(class_means(space.source, space.labels, space.class_count), space.target)
    shift *= count / (count + _SHIFT_PSEUDO_COUNT)
    target = space.target + shift
    smoothed = space.smoothed(target)
    rarity = np.minimum(shares.estimate * space.class_count, 1) + 1e-4
    bias = (_PRIOR_WEIGHT * shares.skew * np.log(rarity)).astype(np.float32)

    labels, chosen = np.zeros(count, int), np.zeros(0, int)
    for finished in range(_ROUNDS + 1):
        projections = space.projections(target[chosen], labels[chosen])
        anchors = [space.source_centres(project) for project in projections]
        views = [project(smoothed) for project in projections]
        logits = _similarity(views, anchors)
        for _ in range(_CLUSTERING_STEPS):
            logits = _similarity(views, _centres(views, anchors, softmax(logits + bias)))
        labels = (logits + bias).argmax(1)
        chosen = _surest(labels, logits.max(1), (finished + 1) / _ROUNDS)

    # Smoothing needs neighbours, which a new image does not have, so the centres are for raw rows.
    views = [project(target) for project in projections]
    centres = _centres(views, anchors, softmax(logits + bias))
    embedding = replace(space.embedding, shift=shift)
    if whole:
        anchors = _source_centres(whole, space, projections)
        sums = [np.zeros_like(centre) for centre in centres]
        for rows in map(embedding, chunks(whole.target)):
            views = [project(rows) for project in projections]
            membership = softmax(_similarity(views, centres) + bias)
            sums = [total + membership.T @ view for total, view in zip(sums, views, strict=True)]
        centres = _anchored(sums, anchors)
    scaled = [centre / (_TEMPERATURE * len(centres)) for centre in centres]
    return SelfTrained(embedding, projections, scaled, bias)


def _source_centres(
    whole: RowPair, space: ClassSpace, projections: list[Projection]
) -> list[Matrix]:
    sums, done = [np.zeros((space.class_count, len(p.mean)), "f4") for p in projections], 0
    for rows in map(space.embedding, chunks(whole.source)):
        labels, done = whole.labels[done : done + len(rows)], done + len(rows)
        for total, project in zip(sums, projections, strict=True):
            total += class_sums(project(rows), labels, space.class_count)
    return [unit_rows(total) for total in sums]


def _similarity(views: list[Matrix], centres: list[Matrix]) -> Matrix:
    cosines = [view @ centre.T for view, centre in zip(views, centres, strict=True)]
    return np.asarray(np.mean(cosines, 0) / _TEMPERATURE)


def _centres(views: list[Matrix], anchors: list[Matrix], membership: Matrix) -> list[Matrix]:
    return _anchored([membership.T @ view for view in views], anchors)


def _anchored(target_sums: list[Matrix], anchors: list[Matrix]) -> list[Matrix]:
    return [
        _SOURCE_WEIGHT * anchor
        + (1 - _SOURCE_WEIGHT) * unit_rows(total + _SOURCE_PSEUDO_COUNT * anchor)
        for total, anchor in zip(target_sums, anchors, strict=True)
    ]


def _surest(labels: Indices, confidence: Matrix, share: float) -> Indices:
    order = np.lexsort((-confidence, labels))
    sizes = np.bincount(labels)
    rank = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return order[rank + 1 <= share * sizes[labels[order]]]
