"""Tuning on target labels, as the multi-subspace paper does. Nothing else in subalign does this."""

from itertools import product

from subalign.alignment.methods import align_once
from subalign.alignment.progressive import first_task
from subalign.core.arrays import Matrix
from subalign.core.domains import StoredDomain
from subalign.core.workspace import Workspace
from subalign.data.answers import Answers
from subalign.evaluation.metrics import accuracy, predict
from subalign.settings import Settings
from subalign.subspaces.basis import fit_basis, largest_dim
from subalign.subspaces.candidates import SubspacePair
from subalign.subspaces.union import Union, fit_union
from subalign.tafe.spec import SavedTafe

_DIMS = (30, 45, 60, 80)
_TOLERANCES = (0.1, 0.2, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)


def oracle_accuracy(workspace: Workspace, settings: Settings) -> float:
    """The best target accuracy over the dimension (if it is `auto`) and both tolerances."""
    features = workspace.features
    source, target = StoredDomain(features.source), StoredDomain(features.target())
    task = first_task(source, target, SavedTafe(workspace.tafe), settings)
    scored, truth = StoredDomain(features.scored()), Answers.load(workspace.answers / "0").labels
    limit = min(largest_dim(task.source), largest_dim(task.target))
    dims = _DIMS if settings.subspace.dim == "auto" else [settings.subspace.dim]
    best = 0.0
    for dim in {min(dim, limit) for dim in dims}:
        sides = [_distinct_unions(rows, dim) for rows in (task.source, task.target)]
        for unions in product(*sides):
            predictor = align_once(task, "sa", SubspacePair(dim, *unions), settings.seed).predictor
            best = max(best, accuracy(predict(predictor, scored).labels, truth))
    return best


def _distinct_unions(rows: Matrix, dim: int) -> list[Union]:
    """Tolerances that split the samples alike are tried once."""
    first = fit_basis(rows, dim)
    fitted = (fit_union(rows, first, tolerance) for tolerance in _TOLERANCES)
    return list({members.tobytes(): union for union, members in fitted}.values())
