"""Which rows lie near each other."""

import numpy as np
from scipy import sparse

from subalign.core.arrays import Indices, Matrix

_ROWS_AT_ONCE = 256


def nearest_rows(rows: Matrix, count: int) -> Indices:
    """For each row, the `count` others with the largest inner product, in that order."""
    count, found = max(1, min(count, len(rows) - 1)), []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        similarity = rows[start : start + _ROWS_AT_ONCE] @ rows.T
        np.fill_diagonal(similarity[:, start:], -np.inf)
        found.append(_largest(similarity, count))
    return np.concatenate(found)


def _largest(values: Matrix, count: int) -> Indices:
    """For so few, repeated `argmax` is several times quicker than `argpartition`."""
    columns, every = [], np.arange(len(values))
    for _ in range(count):
        columns.append(values.argmax(1))
        values[every, columns[-1]] = -np.inf
    return np.stack(columns, 1)


def mutual_links(nearest: Indices) -> sparse.csr_array:
    """1 where two rows are each among the other's `nearest`."""
    size = len(nearest)
    starts = np.arange(0, nearest.size + 1, nearest.shape[1])
    links = sparse.csr_array((np.ones(nearest.size, "f4"), nearest.ravel(), starts), (size, size))
    return sparse.csr_array(links.multiply(links.T))
