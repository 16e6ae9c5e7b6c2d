"""Choosing among the candidates for every `auto` key, with no target labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from subalign.alignment.blending import Blend, blends
from subalign.alignment.diagnostics import describe_alignment, describe_choice
from subalign.alignment.guard import STRONG_SUPPORT, Candidate, Guard
from subalign.alignment.methods import CLOSED_FORMS, WITHOUT_SUBSPACES, Alignment, align_once
from subalign.alignment.predictor import Adaptation, Mapping, Predictor
from subalign.alignment.scores import ClusterAgreement
from subalign.alignment.self_training import self_train
from subalign.alignment.task import Task
from subalign.core.arrays import Matrix
from subalign.core.progress import say
from subalign.learning.shares import counted_shares
from subalign.settings import Settings
from subalign.subspaces.candidates import SubspacePair

_AUTO_METHODS = ("alternating", "primary_only", "sa", "sda", "gfk", "coral")
_NARROWEST_FOR_SELF_TRAINING = 16  # unit length would cost fewer features too much


@dataclass(frozen=True)
class Baseline:
    """The source-only model, where it is not simply the task's own classifier."""

    predictor: Predictor
    target: Matrix  # the task's target rows, as its network sees them
    held_out_correct: Matrix | None = None


class _Judge:
    """Scores candidates, and keeps the guard's latest verdict on each stage."""

    def __init__(self, task: Task, plain: Alignment) -> None:
        self._task, self.score = task, ClusterAgreement(task)
        self.scores: dict[str, float] = {}
        self.objections: dict[str, str] = {}
        self.unaligned = self.candidate("unaligned", plain.predictor, plain)
        is_guarded = _is_on(task.settings.align.guard, task.settings)
        self.guard = Guard(task, self.unaligned) if is_guarded else None

    def candidate(
        self, stage: str, model: Predictor, alignment: Alignment | None, rows: Matrix | None = None
    ) -> Candidate:
        probabilities = model.probabilities(self._task.target if rows is None else rows)
        self.scores[stage] = self.score(probabilities)
        return Candidate(stage, model, probabilities, self.scores[stage], alignment)

    def passes(self, candidate: Candidate, least_support: float) -> bool:
        if not self.guard:
            return True
        return self._note(candidate, self.guard.against_unaligned(candidate, least_support))

    def beats_source_only(self, candidate: Candidate, source_only: Candidate, rows: Matrix) -> bool:
        if not self.guard:
            return True
        return self._note(candidate, self.guard.against_source_only(candidate, source_only, rows))

    def _note(self, candidate: Candidate, reason: str | None) -> bool:
        self.objections.pop(candidate.stage, None)
        if reason:
            self.objections[candidate.stage] = reason
        return not reason


def adapt_target(
    task: Task, pairs: Sequence[SubspacePair], baseline: Baseline | None = None
) -> Adaptation:
    """Alignment, then self-training. Each builds on the last step that the guard passed."""
    plain = align_once(task, "none", pairs[0], task.settings.seed)
    judge = _Judge(task, plain)
    unaligned, source_only = judge.unaligned, replace(judge.unaligned, stage="source_only")
    if baseline:
        source_only = judge.candidate("source_only", baseline.predictor, None, baseline.target)

    alignment, rows = best_alignment(task, pairs, judge.score)
    chosen = aligned = source_only
    if alignment:
        aligned = judge.candidate("aligned", alignment.predictor, alignment)
        simpler = unaligned if baseline else source_only
        chosen = aligned if judge.passes(aligned, STRONG_SUPPORT) else simpler
    blend = None
    if _wants_self_training(task):
        chosen, blend = _self_trained(task, judge, chosen, chosen.alignment or plain)
    if baseline and not judge.beats_source_only(chosen, source_only, baseline.target):
        chosen, blend = source_only, None
    for stage, reason in judge.objections.items():
        say(f"guard: the {stage.replace('_', '-')} model is set aside: {reason}")

    shares = counted_shares(chosen.labels, task.class_count)
    method = chosen.alignment.method if chosen.alignment else "none"
    return Adaptation(
        final=chosen.predictor,
        source_mapping=chosen.alignment.source_mapping if chosen.alignment else Mapping(),
        aligned=aligned.predictor,
        unaligned=unaligned.predictor,
        source_only=source_only.predictor,
        in_source_space=chosen.stage == "aligned" and method not in CLOSED_FORMS,
        record={
            "chosen": chosen.stage,
            "objections": judge.objections,
            "candidates": rows,
            "scores": {"source_only": source_only.score} | judge.scores,
            "initial_shares": task.shares.estimate.tolist(),
            "shares": shares.tolist(),
            "source_accuracy": _source_accuracy(task, chosen, blend, baseline, shares),
            **describe_alignment(alignment or plain),
        },
    )


def _self_trained(
    task: Task, judge: _Judge, before: Candidate, start: Alignment
) -> tuple[Candidate, Blend | None]:
    """The boldest blend that passes, or else the model from `before`."""
    head = self_train(task.space, task.shares, task.unsampled)
    # On a target of few classes the score cannot judge, and the class prior is what helps.
    by_score = not (judge.guard or task.shares.skew or task.settings.align.self_training is True)
    for blend in blends(task):
        blended = judge.candidate("self_trained", blend.predictor(start.predictor, head), start)
        if blended.score > before.score if by_score else judge.passes(blended, blend.least_support):
            return blended, blend
    return before, None


def best_alignment(
    task: Task, pairs: Sequence[SubspacePair], score: ClusterAgreement
) -> tuple[Alignment | None, list[dict[str, Any]]]:
    """The highest-scoring method and subspaces, and every candidate's score."""
    best, best_score, rows = None, -1.0, []
    for method, pair in _choices(task.settings, pairs):
        alignment = align_once(task, method, pair, task.settings.seed)
        value = score.of(alignment.predictor)
        rows.append({**describe_choice(method, pair), "score": value})
        if value > best_score:
            best, best_score = alignment, value
    return best, rows


def _is_on(switch: str | bool, settings: Settings) -> bool:
    return not settings.follows_paper if switch == "auto" else bool(switch)


def _wants_self_training(task: Task) -> bool:
    align = task.settings.align
    unsuited = align.method == "none" or task.source.shape[1] < _NARROWEST_FOR_SELF_TRAINING
    if align.self_training == "auto" and unsuited:
        return False
    return _is_on(align.self_training, task.settings)


def _choices(
    settings: Settings, pairs: Sequence[SubspacePair]
) -> Iterator[tuple[str, SubspacePair]]:
    multi = settings.subspace.kind == "multi"
    methods: Sequence[str] = [] if settings.align.method == "none" else [settings.align.method]
    if settings.align.method == "auto" and settings.follows_paper:
        methods = ["sa" if multi else "alternating"]
    elif settings.align.method == "auto":
        methods = [m for m in _AUTO_METHODS if not (multi and m in ("gfk", "coral"))]
    for method in methods:
        usable = pairs
        if method in WITHOUT_SUBSPACES:
            usable = pairs[:1]
        elif settings.follows_paper and not multi:  # each paper's own dimension
            usable = pairs[:1] if method in CLOSED_FORMS else pairs[-1:]
        yield from ((method, pair) for pair in usable)


def _source_accuracy(
    task: Task, chosen: Candidate, blend: Blend | None, baseline: Baseline | None, shares: Matrix
) -> float | None:
    """The chosen method, refitted without the held-out source rows and scored on them.

    Classes count by their share of the target, so dropping an absent class is no loss.
    """
    labels = task.labels[task.held_out]
    weights = shares[labels] / np.maximum(np.bincount(labels)[labels], 1)
    if not weights.any():
        return None
    if chosen.alignment is None:
        correct = baseline.held_out_correct if baseline else None
        return None if correct is None else float(np.average(correct, weights=weights))
    rest = task.without_held_out
    again = align_once(rest, chosen.alignment.method, chosen.alignment.pair, task.settings.seed)
    predictor = again.predictor
    if blend:
        predictor = blend.predictor(predictor, self_train(rest.space, rest.shares))
    predictor = predictor.for_source(again.source_mapping)
    predicted = predictor.probabilities(task.source[task.held_out]).argmax(1)
    return float(np.average(predicted == labels, weights=weights))
