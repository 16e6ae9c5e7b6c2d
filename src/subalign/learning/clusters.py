"""Correcting a classifier's predictions by the clusters that its features form."""

import numpy as np

from subalign.core.arrays import Matrix, softmax, unit_rows
from subalign.learning.neighbours import mutual_links, nearest_rows
from subalign.learning.shares import counted_shares, unevenness

_MOSTLY_ABSENT = 0.4  # an unevenness
_ABSENT = 0.1  # of an equal share
_MIXTURE_ROUNDS = 20
_SHARPNESS = 12  # much softer, and broad clusters melt into one
_NEIGHBOURS, _PROPAGATION_ROUNDS, _OWN_WEIGHT = 10, 100, 0.01


def follow_clusters(probabilities: Matrix, features: Matrix) -> Matrix:
    """A shift moves whole clusters across a classifier's boundaries; this moves them back."""
    rows = unit_rows(features.astype(np.float64))
    labels, classes = probabilities.argmax(1), probabilities.shape[1]
    counted, refined = counted_shares(labels, classes), probabilities.copy()
    # Given a cluster of its own, an absent class would take part of a real one.
    if unevenness(counted) < _MOSTLY_ABSENT:
        present = counted > _ABSENT / classes
        members = np.ix_(present[labels], present)
        refined[present[labels]] = 0
        refined[members] = _mixture(probabilities[members], rows[present[labels]])
    return _propagated(refined, rows)


def _mixture(own: Matrix, rows: Matrix) -> Matrix:
    """EM for one round cluster per class. The classifier's say keeps overlapping classes apart."""
    membership, prior = own, np.log(own + 1e-9)
    for _ in range(_MIXTURE_ROUNDS):
        sizes = membership.sum(0) + 1e-6
        centres = membership.T @ rows / sizes[:, None]
        distances = (rows**2).sum(1)[:, None] - 2 * rows @ centres.T + (centres**2).sum(1)
        spread = max((membership * distances).sum(1).mean(), 1e-9)
        membership = softmax(prior + np.log(sizes) - _SHARPNESS * distances / spread)
    return membership


def _propagated(own: Matrix, rows: Matrix) -> Matrix:
    """Only mutual neighbours count, so that a common class cannot swallow a rare one."""
    count = int(np.clip(len(rows) // (3 * own.shape[1]), 1, _NEIGHBOURS))
    links, weight = mutual_links(nearest_rows(rows, count)), _OWN_WEIGHT * count
    shared, total = own, links.sum(1)[:, None] + weight
    for _ in range(_PROPAGATION_ROUNDS):
        shared = (links @ shared + weight * own) / total
    return shared
