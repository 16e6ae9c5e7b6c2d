"""The subspaces among which alignment chooses: one pair for each value of an `auto` key."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from subalign.core.errors import SubalignError
from subalign.core.rows import Rows
from subalign.settings import Settings
from subalign.subspaces.basis import Basis, fit_basis, largest_dim
from subalign.subspaces.union import Union, errors, fit_union

DEEP_PAPER_DIM = 800
MULTI_PAPER_DIM = 45
_DIMS_PER_CLASS = (2, 4, 16)
# A tolerance is a quantile of the errors under one subspace, as their scale varies with the data.
_INLIER_SHARES = (0.5, 0.8)


@dataclass(frozen=True)
class SubspacePair:
    dim: int
    source: Union
    target: Union


def fit_candidates(
    source: Rows, target: Rows, class_count: int, settings: Settings
) -> list[SubspacePair]:
    wanted = settings.subspace
    limit = min(largest_dim(source), largest_dim(target))
    if wanted.dim != "auto" and wanted.dim > limit:
        raise SubalignError(
            f"subspace.dim: {wanted.dim} is above the limit of {limit} for {source.shape[1]} "
            f"features, {len(source)} source and {len(target)} target samples; "
            f"use auto or 1 to {limit}"
        )
    return fit_pairs(source, target, _dims(class_count, settings), settings)


def fit_pairs(
    source: Rows,
    target: Rows,
    dims: list[int],
    settings: Settings,
    inlier_shares: Sequence[float] = _INLIER_SHARES,
) -> list[SubspacePair]:
    wanted = settings.subspace
    source_basis, target_basis = (fit_basis(rows, max(dims)) for rows in (source, target))
    if wanted.dim == "auto":
        dims = sorted({min(dim, source_basis.rank, target_basis.rank) for dim in dims})
    pairs = []
    for dim in dims:
        singles = source_basis.truncated(dim), target_basis.truncated(dim)
        if wanted.kind == "single":
            pairs.append(SubspacePair(dim, *map(Union.single, singles)))
            continue
        sources = _unions(source, singles[0], wanted.source_tolerance, inlier_shares)
        targets = _unions(target, singles[1], wanted.target_tolerance, inlier_shares)
        every = [SubspacePair(dim, *unions) for unions in product(sources, targets)]
        # A target subspace with no source subspace of its own has no labelled samples in it.
        pairs += [
            pair for pair in every if len(pair.target.bases) <= len(pair.source.bases)
        ] or every
    return pairs


def _dims(class_count: int, settings: Settings) -> list[int]:
    multi = settings.subspace.kind == "multi"
    if settings.subspace.dim != "auto":
        return [settings.subspace.dim]
    if settings.follows_paper:
        return [MULTI_PAPER_DIM] if multi else [MULTI_PAPER_DIM, DEEP_PAPER_DIM]
    dims = [min(factor * class_count, DEEP_PAPER_DIM) for factor in _DIMS_PER_CLASS]
    return dims[:2] if multi else dims


def _unions(
    rows: Rows, single: Basis, tolerance: float | str, inlier_shares: Sequence[float]
) -> list[Union]:
    if not isinstance(tolerance, str):
        return [fit_union(rows, single, tolerance)[0]]
    quantiles = np.quantile(errors(rows, single), inlier_shares)
    unions = [fit_union(rows, single, float(quantile))[0] for quantile in quantiles]
    return [Union.single(single), *(union for union in unions if len(union.bases) > 1)]
