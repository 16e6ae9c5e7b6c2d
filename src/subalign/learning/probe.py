"""A linear classifier fitted to fixed features."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from subalign.core.arrays import Indices, Matrix, Vector

_INVERSE_PENALTY = 20.0
_ITERATIONS = 200
_WORTH_THREADS = 2 * 10**8  # on less work, NumPy's and SciPy's thread pools only hinder each other


def fit_probe(features: Matrix, labels: Indices) -> tuple[Matrix, Vector]:
    """Weights and bias of a class-balanced logistic regression. Every class must be present."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    mean, variance = features.mean(0, dtype=np.float64), features.var(0, dtype=np.float64)
    varies = variance > 1e-12 * mean**2
    typical = np.median(variance[varies]) if varies.any() else 1.0
    # Rows get about unit length, so that one penalty suits any units and any width.
    scale = np.sqrt((variance + typical) / 2 * max(varies.sum(), 1))
    regression = LogisticRegression(
        C=_INVERSE_PENALTY, class_weight="balanced", max_iter=_ITERATIONS
    )
    is_small = features.size * (int(labels.max()) + 1) < _WORTH_THREADS
    with warnings.catch_warnings(), threadpool_limits(1 if is_small else None):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        regression.fit(((features - mean) / scale).astype(np.float32), labels)
    weight, bias = (regression.coef_ / scale).T, regression.intercept_
    if len(bias) == 1:
        weight, bias = np.hstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2
    return weight, bias - mean @ weight
