"""Running one alignment method on one pair of subspaces."""

from dataclasses import dataclass, field
from typing import get_args

from subalign.alignment import closed_form
from subalign.alignment.aligner import Aligner
from subalign.alignment.alternating import Problem, optimise
from subalign.alignment.nearest_neighbor import fit_nearest_neighbor
from subalign.alignment.predictor import Linear, Mapping, NearestNeighbor, Piece, Predictor
from subalign.alignment.task import Task
from subalign.core.arrays import Matrix
from subalign.learning.probe import fit_probe
from subalign.settings import ClosedForm
from subalign.subspaces.candidates import SubspacePair
from subalign.subspaces.matching import Matching, match
from subalign.subspaces.union import Union

CLOSED_FORMS = get_args(ClosedForm)
WITHOUT_SUBSPACES = ("none", "primary_only", "coral")


@dataclass(frozen=True)
class Alignment:
    method: str
    pair: SubspacePair
    matching: Matching
    predictor: Predictor
    source_mapping: Mapping
    phi_history: list[list[Matrix]] = field(default_factory=list)


def align_once(task: Task, method: str, pair: SubspacePair, seed: int) -> Alignment:
    settings, whole = task.settings.align, task.whole
    matching = match(pair.source, pair.target, task.settings.matching)
    source_mapping, mapping = Mapping(), Mapping()
    linear: Linear | None = None
    history: list[list[Matrix]] = []
    if method in CLOSED_FORMS:
        source_mapping, mapping = _closed_form(task, method, pair, matching)
    elif method == "none":
        linear = task.classifier if settings.classifier == "linear" else None
    else:
        aligner = (
            None if method == "primary_only" else Aligner(pair, matching.to_source, task.shift)
        )
        problem = Problem(whole, task.classifier, task.shares.estimate)
        linear, history = optimise(problem, aligner, method, settings, seed)
        mapping = aligner.mapping() if aligner else mapping
        if aligner and settings.classifier == "nearest_neighbor":
            source_mapping = _onto(pair.source)  # where the aligned target lies

    classifier: Linear | NearestNeighbor
    if settings.classifier == "nearest_neighbor":
        classifier = fit_nearest_neighbor(whole.source, whole.labels, settings, source_mapping)
    else:
        classifier = linear or Linear(*fit_probe(source_mapping(task.source), task.labels))
    return Alignment(
        method, pair, matching, Predictor(classifier, mapping), source_mapping, history
    )


def _closed_form(
    task: Task, method: str, pair: SubspacePair, matching: Matching
) -> closed_form.Mappings:
    if method == "coral":
        return closed_form.coral(task.source, task.target)
    if method == "gfk":
        return closed_form.geodesic_flow(pair.source.bases[0], pair.target.bases[0])
    return closed_form.subspace_alignment(pair, matching, match_spread=method == "sda")


def _onto(union: Union) -> Mapping:
    return Mapping([Piece(b.mean, b.vectors, b.vectors.T, b.mean) for b in union.bases])
