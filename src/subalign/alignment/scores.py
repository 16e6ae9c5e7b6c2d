"""Judging predictions on the target without its labels."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_mutual_info_score

from subalign.alignment.predictor import Predictor
from subalign.alignment.task import Task
from subalign.core.arrays import Indices, Matrix, sample_indices, unit_rows
from subalign.learning.neighbours import nearest_rows
from subalign.learning.shares import effective_classes
from subalign.subspaces.basis import fit_basis

_SAMPLE = 3000
_COMPONENTS = 64
_NEIGHBOURS = 10


class ClusterAgreement:
    """How well predictions follow the target's own structure, from 0 (chance) to 1.

    It is the mean of two measures: adjusted mutual information with k-means (ClassAMI), and how
    much more often than chance a sample shares its label with its nearest neighbours.
    """

    def __init__(self, task: Task) -> None:
        self._sample = sample_indices(len(task.target), _SAMPLE, task.settings.seed)
        self._rows = rows = task.target[self._sample]
        basis = fit_basis(rows, _COMPONENTS)
        rows = rows - basis.mean
        count = min(max(round(effective_classes(task.shares.trusted)), 2), max(len(rows) // 2, 1))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # duplicate rows
            k_means = KMeans(count, n_init=3, random_state=task.settings.seed)
            self._clusters = k_means.fit_predict(unit_rows(rows @ basis.vectors))
        self._neighbours = nearest_rows(
            unit_rows(rows), min(_NEIGHBOURS, max(1, len(rows) // count - 1))
        )

    def __call__(self, probabilities: Matrix) -> float:
        """The score of predictions on every row of the task's target."""
        return self._score(probabilities[self._sample].argmax(1))

    def of(self, predictor: Predictor) -> float:
        return self._score(predictor.probabilities(self._rows).argmax(1))

    def _score(self, labels: Indices) -> float:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            with_clusters = adjusted_mutual_info_score(self._clusters, labels)
        chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
        alike = (labels[self._neighbours] == labels[:, None]).mean()
        with_neighbours = (alike - chance) / max(1 - chance, 1e-12)
        return float(np.clip(np.nan_to_num([with_clusters, with_neighbours]), 0, 1).mean())
