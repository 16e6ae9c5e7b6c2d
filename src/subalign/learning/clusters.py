"""Correcting a classifier's predictions by the clusters that its features form."""

import numpy as np

from subalign.core.arrays import Matrix, softmax, unit_rows
from subalign.learning.neighbours import mutual_links, nearest_rows
from subalign.learning.shares import counted_shares, unevenness

_MOSTLY_ABSENT = 0.4  # past this unevenness, a spare class would take part of a real one
_MIXTURE_ROUNDS, _SHARPNESS = 20, 3
_NEIGHBOURS, _PROPAGATION_ROUNDS, _OWN_WEIGHT = 10, 100, 0.01


def follow_clusters(probabilities: Matrix, features: Matrix) -> Matrix:
    """A shift moves whole clusters across a classifier's boundaries; this moves them back."""
    rows = unit_rows(features.astype(np.float64))
    counted = counted_shares(probabilities.argmax(1), probabilities.shape[1])
    if unevenness(counted) < _MOSTLY_ABSENT:
        probabilities = _mixture(probabilities, rows)
    return _propagated(probabilities, rows)


def _mixture(membership: Matrix, rows: Matrix) -> Matrix:
    """EM for one round cluster per class, each with a share of its own."""
    for _ in range(_MIXTURE_ROUNDS):
        sizes = membership.sum(0) + 1e-6
        centres = membership.T @ rows / sizes[:, None]
        distances = (rows**2).sum(1)[:, None] - 2 * rows @ centres.T + (centres**2).sum(1)
        spread = max((membership * distances).sum(1).mean(), 1e-9)
        membership = softmax(np.log(sizes) - _SHARPNESS * distances / spread)
    return membership


def _propagated(own: Matrix, rows: Matrix) -> Matrix:
    """Only mutual neighbours count, so that a common class cannot swallow a rare one."""
    count = int(np.clip(len(rows) // (3 * own.shape[1]), 1, _NEIGHBOURS))
    links, weight = mutual_links(nearest_rows(rows, count)), _OWN_WEIGHT * count
    shared, total = own, links.sum(1)[:, None] + weight
    for _ in range(_PROPAGATION_ROUNDS):
        shared = (links @ shared + weight * own) / total
    return shared
