"""A domain as a union of subspaces (multi-subspace paper, Algorithm 1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from subalign.core.arrays import Indices, Vector, reconstruction_error
from subalign.core.rows import Rows, RowSubset, chunks
from subalign.subspaces.basis import Basis, fit_basis

MOST_SUBSPACES = 16


@dataclass(frozen=True)
class Union:
    bases: list[Basis]
    shares: Vector  # of the samples, per subspace
    tolerance: float = 1.0

    @classmethod
    def single(cls, basis: Basis) -> "Union":
        return cls([basis], np.ones(1))


def errors(rows: Rows, basis: Basis) -> Vector:
    mean = basis.mean.astype(np.float32)
    return np.concatenate([reconstruction_error(c, mean, basis.vectors) for c in chunks(rows)])


def nearest_subspace(rows: Rows, bases: Sequence[Basis]) -> Indices:
    return np.asarray(np.argmin([errors(rows, basis) for basis in bases], 0))


def fit_union(rows: Rows, first: Basis, tolerance: float) -> tuple[Union, Indices]:
    """The subspaces, and the one that each row belongs to.

    `first` is fitted to all the rows. Every subspace has its dimension and passes through its mean.
    """
    dim, bases = first.dim, list[Basis]()
    members = np.full(len(rows), -1)
    remaining = np.arange(len(rows))

    def fitted(indices: Indices) -> Basis:
        return fit_basis(RowSubset(rows, indices), dim, first.mean)

    while not bases or len(remaining) > dim:
        basis = fitted(remaining) if bases else first
        fits = errors(RowSubset(rows, remaining), basis) < tolerance
        # With too few inliers to refit, the paper's loop would repeat for ever.
        if fits.sum() <= dim or len(bases) == MOST_SUBSPACES - 1:
            fits[:] = True
        members[remaining[fits]] = len(bases)
        bases.append(basis if fits.all() else fitted(remaining[fits]))
        remaining = remaining[~fits]
    if len(remaining):
        members[remaining] = nearest_subspace(rows[remaining], bases)
    return Union(bases, np.bincount(members) / len(rows), tolerance), members
