"""Judging predictions on the target without its labels."""

import warnings

import numpy as np

from subalign.alignment.task import Task
from subalign.core.arrays import Matrix, sample_indices, unit_rows
from subalign.learning.shares import effective_classes
from subalign.subspaces.basis import fit_basis

_SAMPLE = 3000
_COMPONENTS = 64


class ClusterAgreement:
    """Adjusted mutual information between predictions and k-means on the target (ClassAMI)."""

    def __init__(self, task: Task) -> None:
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        self._sample = sample_indices(len(task.target), _SAMPLE, task.settings.seed)
        rows = task.target[self._sample]
        basis = fit_basis(rows, _COMPONENTS)
        rows = unit_rows((rows - basis.mean) @ basis.vectors)
        count = min(max(round(effective_classes(task.shares.trusted)), 2), max(len(rows) // 2, 1))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # duplicate rows
            self._clusters = KMeans(count, n_init=3, random_state=task.settings.seed).fit_predict(
                rows
            )

    def __call__(self, probabilities: Matrix) -> float:
        from sklearn.metrics import adjusted_mutual_info_score

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            score = adjusted_mutual_info_score(
                self._clusters, probabilities[self._sample].argmax(1)
            )
        return float(np.clip(np.nan_to_num(score), 0, 1))
