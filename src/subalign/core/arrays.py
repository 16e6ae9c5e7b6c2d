"""Array types, and the few operations on rows that several steps share."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.floating[Any]]
Vector = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]

_Array = TypeVar("_Array", bound=Any)


def unit_rows(rows: _Array) -> _Array:
    """Rows scaled to length one, for NumPy arrays and torch tensors alike."""
    scaled: _Array = rows / ((rows * rows).sum(1)[:, None] + 1e-30) ** 0.5
    return scaled


def softmax(logits: Matrix) -> Matrix:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return np.asarray(weights / weights.sum(1, keepdims=True))


def reconstruction_error(rows: Any, mean: Any, vectors: Any) -> Any:
    """Squared residual over squared length, about the mean. For arrays and tensors alike."""
    centred = rows - mean
    length = (centred * centred).sum(1)
    return (length - ((centred @ vectors) ** 2).sum(1)) / (length + 1e-30)


def sample_indices(count: int, most: int, seed: int) -> Indices:
    """At most `most` distinct indices below `count`, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def stratified_indices(labels: Indices, most: int, seed: int) -> Indices:
    """About `most` indices in order, with each label in proportion and none left out."""
    if len(labels) <= most:
        return np.arange(len(labels))
    rng = np.random.default_rng(seed)
    chosen = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        quota = max(len(members) * most // len(labels), min(len(members), 5))
        chosen.append(rng.choice(members, quota, replace=False))
    return np.sort(np.concatenate(chosen))
