"""Pairing the source's subspaces with the target's (multi-subspace paper, section 3.2)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from subalign.core.arrays import Matrix, Vector
from subalign.subspaces.basis import Basis
from subalign.subspaces.union import Union


@dataclass(frozen=True)
class Matching:
    """Source subspaces by rows, target subspaces by columns."""

    distances: Matrix
    to_target: Matrix  # where each source subspace goes: rows sum to one
    to_source: Matrix  # where each target subspace goes: columns sum to one


def grassmann_distance(first: Basis, second: Basis) -> float:
    """The symmetric directional distance (eq. 1), defined for unequal ranks too."""
    overlap = np.sum((first.vectors.T.astype(np.float64) @ second.vectors) ** 2)
    return float(np.sqrt(max(max(first.dim, second.dim) - overlap, 0)))


def match(source: Union, target: Union, rule: Literal["greedy", "transport"]) -> Matching:
    distances = np.array([[grassmann_distance(s, t) for t in target.bases] for s in source.bases])
    if rule == "greedy":
        plan = greedy_plan(distances)
    else:
        plan = transport_plan(distances, source.shares, target.shares)
    return Matching(distances, _destinations(plan, distances), _destinations(plan.T, distances.T).T)


def greedy_plan(distances: Matrix) -> Matrix:
    """The closest pair first, then the closest among the rest, each subspace used once."""
    plan, free = np.zeros_like(distances), distances.copy()
    for _ in range(min(distances.shape)):
        row, column = np.unravel_index(free.argmin(), free.shape)
        plan[row, column] = 1
        free[row], free[:, column] = np.inf, np.inf
    return plan


def transport_plan(distances: Matrix, source_shares: Vector, target_shares: Vector) -> Matrix:
    """The exact optimal transport of samples between subspaces, at squared distance."""
    from scipy.optimize import linprog

    rows, columns = distances.shape
    sums = np.vstack([np.kron(np.eye(rows), np.ones(columns)), np.tile(np.eye(columns), rows)])
    shares = np.concatenate([source_shares, target_shares])
    plan = linprog((distances**2).ravel(), A_eq=sums, b_eq=shares).x.reshape(rows, columns)
    return np.where(plan > 1e-9, plan, 0.0)


def _destinations(plan: Matrix, distances: Matrix) -> Matrix:
    """A subspace left without a partner takes its nearest, so no sample is dropped."""
    nearest = np.eye(distances.shape[1])[distances.argmin(1)]
    weights = np.where(plan.any(1, keepdims=True), plan, nearest)
    return np.asarray(weights / weights.sum(1, keepdims=True))
