"""A domain as a union of subspaces (multi-subspace paper, Algorithm 1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from subalign.core.arrays import Indices, Matrix, Vector, reconstruction_error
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


def errors(rows: Matrix, basis: Basis) -> Vector:
    return np.asarray(reconstruction_error(rows, basis.mean, basis.vectors))


def nearest_subspace(rows: Matrix, bases: Sequence[Basis]) -> Indices:
    return np.asarray(np.argmin([errors(rows, basis) for basis in bases], 0))


def fit_union(rows: Matrix, dim: int, tolerance: float) -> tuple[Union, Indices]:
    """The subspaces, all through the domain's mean, and the one that each row belongs to."""
    mean = rows.mean(0, dtype=np.float64)
    bases: list[Basis] = []
    members = np.full(len(rows), -1)
    remaining = np.arange(len(rows))
    while not bases or len(remaining) > dim:
        basis = fit_basis(rows[remaining], dim, mean)
        fits = errors(rows[remaining], basis) < tolerance
        # With too few inliers to refit, the paper's loop would repeat for ever.
        if fits.sum() <= dim or len(bases) == MOST_SUBSPACES - 1:
            fits[:] = True
        members[remaining[fits]] = len(bases)
        bases.append(basis if fits.all() else fit_basis(rows[remaining[fits]], dim, mean))
        remaining = remaining[~fits]
    members[remaining] = nearest_subspace(rows[remaining], bases)
    return Union(bases, np.bincount(members) / len(rows), tolerance), members
