"""The numbers that describe an alignment, for the model's record and the plots."""

from typing import Any

import numpy as np

from subalign.alignment.closed_form import closed_form_alignment
from subalign.alignment.methods import CLOSED_FORMS, WITHOUT_SUBSPACES, Alignment
from subalign.core.arrays import Matrix
from subalign.subspaces.candidates import SubspacePair


def describe_choice(method: str, pair: SubspacePair) -> dict[str, Any]:
    if method in WITHOUT_SUBSPACES:
        return {"method": method}
    choice: dict[str, Any] = {"method": method, "dim": pair.dim}
    for side, union in (("source", pair.source), ("target", pair.target)):
        choice |= {f"{side}_subspaces": len(union.bases), f"{side}_tolerance": union.tolerance}
    return choice


def describe_alignment(alignment: Alignment) -> dict[str, Any]:
    pair, matching = alignment.pair, alignment.matching
    weights = matching.to_target if alignment.method in CLOSED_FORMS else matching.to_source
    starts = [
        closed_form_alignment(pair.source.bases[s], pair.target.bases[t])
        for s, t in np.argwhere(weights)
    ]
    history = alignment.phi_history or [starts]
    uses_phi = alignment.method not in WITHOUT_SUBSPACES
    return {
        "alignment": describe_choice(alignment.method, pair),
        "phi_parameters": sum(phi.size for phi in starts) if uses_phi else 0,
        "classifier_parameters": sum(
            part.size
            for part in vars(alignment.predictor.classifier).values()
            if isinstance(part, np.ndarray)
        ),
        "phi": [
            {
                "iteration": i,
                "distance_from_start": _distance(phis, history[0]),
                "change": _distance(phis, history[max(i - 1, 0)]),
                "condition_number": max(map(_condition_number, phis)),
            }
            for i, phis in enumerate(history)
        ],
        "distances": matching.distances.tolist(),
        "matches": weights.tolist(),
    }


def _distance(first: list[Matrix], second: list[Matrix]) -> float:
    return float(np.sqrt(sum(((a - b) ** 2).sum() for a, b in zip(first, second, strict=True))))


def _condition_number(phi: Matrix) -> float:
    singular = np.linalg.svd(phi, compute_uv=False)
    return float(singular[0] / max(singular[-1], 1e-12))
