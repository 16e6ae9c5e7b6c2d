"""Whether an adapted model has earned the place of a simpler one, judged without labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from subalign.alignment.methods import Alignment
from subalign.alignment.predictor import Embedding, Predictor
from subalign.alignment.task import Task
from subalign.core.arrays import Indices, Matrix, sample_indices, unit_rows
from subalign.learning.neighbours import nearest_rows
from subalign.learning.shares import counted_shares, overturned

SOME_SUPPORT, FAIR_SUPPORT, GOOD_SUPPORT, STRONG_SUPPORT = 0.05, 0.2, 0.3, 0.4

_FEW_CHANGES, _SURE_CHANGES = 0.5, 0.3  # discounts on the support
_CLEAR_GAIN = 0.08
_LARGEST_OVERTURN = 0.7
_HARMLESS_CHANGE = 0.001
_MOSTLY_ONE_CLASS = 0.75
_MIXING_SAMPLE = 1000
_NEARLY = 0.95
_FEWEST_HELD_OUT = 5


@dataclass(frozen=True)
class Candidate:
    stage: str
    predictor: Predictor
    probabilities: Matrix  # on the task's target rows
    score: float
    alignment: Alignment | None = None

    @cached_property
    def labels(self) -> Indices:
        return np.asarray(self.probabilities.argmax(1))


@dataclass(frozen=True)
class Guard:
    """Each method gives the reason to set `candidate` aside, or None."""

    task: Task
    unaligned: Candidate

    def against_unaligned(self, candidate: Candidate, least_support: float) -> str | None:
        if self._is_beyond_doubt(candidate, self.unaligned):
            return None
        nearest = self.task.space.nearest
        return (
            _contradiction(candidate, self.unaligned)
            or _lack_of_support(candidate, self.unaligned, nearest, least_support)
            or self._needlessness
        )

    def against_source_only(
        self, candidate: Candidate, source_only: Candidate, rows: Matrix
    ) -> str | None:
        """A TAFE clusters the target by its own labels, so the source-only `rows` must judge it."""
        if self._is_beyond_doubt(candidate, source_only):
            return None
        reason, least = _contradiction(candidate, source_only), self._least_for_other_network()
        if reason or least is None:
            return reason
        nearest = self.task.space.nearest
        if self.task.trained_classifier:  # otherwise both models see the same rows
            rows = Embedding.compress(rows)
            nearest = nearest_rows(unit_rows(rows - rows.mean(0)), nearest.shape[1])
        return _lack_of_support(candidate, source_only, nearest, least)

    def _least_for_other_network(self) -> float | None:
        task = self.task
        if task.shares.look_partial:
            return GOOD_SUPPORT
        if task.is_small or task.trained_classifier is None:
            return FAIR_SUPPORT
        # With every class well represented, a TAFE learns what those neighbours cannot show.
        return SOME_SUPPORT if task.shares.look_uneven else None

    def _is_beyond_doubt(self, candidate: Candidate, simpler: Candidate) -> bool:
        """It changes next to nothing, or closes half of the gap to a perfect score."""
        if (candidate.labels != simpler.labels).mean() <= _HARMLESS_CHANGE:
            return True
        # The score rewards splitting a target of few classes, or of few rows.
        can_score = not (self.task.is_small or self.task.shares.skew)
        gain = candidate.score - simpler.score
        return can_score and gain >= max(_CLEAR_GAIN, 1 - candidate.score)

    @cached_property
    def _needlessness(self) -> str | None:
        if _domains_mix(self.task):
            return "the target shows no shift"
        if _is_already_solved(self.task):
            return "the classifier is already about as sure as on the source"
        return None


def support(candidate: Candidate, simpler: Candidate, nearest: Indices) -> float:
    """How much more often a relabelled row agrees with its neighbours than it did before.

    Mending scattered errors scores high. Moving whole clusters, which cannot be checked without
    labels, scores near 0. Few changes, and changes to sure predictions, are discounted.
    """
    changed = np.flatnonzero(candidate.labels != simpler.labels)
    after, before = (
        (model.labels[nearest[changed]] == model.labels[changed, None]).mean()
        for model in (candidate, simpler)
    )
    sure = overturned(simpler.probabilities, candidate.labels)
    return float(after - before - _FEW_CHANGES / np.sqrt(len(changed)) - _SURE_CHANGES * sure)


def _lack_of_support(
    candidate: Candidate, simpler: Candidate, nearest: Indices, least: float
) -> str | None:
    if support(candidate, simpler, nearest) >= least:
        return None
    changed = (candidate.labels != simpler.labels).mean()
    return f"it changes {changed:.1%} of the predictions, and similar samples do not bear that out"


def _contradiction(candidate: Candidate, simpler: Candidate) -> str | None:
    share = overturned(simpler.probabilities, candidate.labels)
    if share > _LARGEST_OVERTURN:
        return f"it overturns {share:.0%} of the surest predictions"
    # Predicting one class for a target of one class scores 0.
    commonest = counted_shares(simpler.labels, simpler.probabilities.shape[1]).max()
    if candidate.score < simpler.score and commonest < _MOSTLY_ONE_CLASS:
        return "it follows the target's clusters less well"
    return None


def _domains_mix(task: Task) -> bool:
    """A two-sample test: with no shift, a row's nearest neighbour is as likely from either side."""
    count = min(len(task.source), len(task.target), _MIXING_SAMPLE)
    sides = [
        rows[sample_indices(len(rows), count, 0)] for rows in (task.space.source, task.space.target)
    ]
    nearest = nearest_rows(unit_rows(np.concatenate(sides)), 1)
    from_source = (nearest < count).reshape(2, count).mean(1)
    return bool(np.abs(from_source - 0.5).max() < 0.03 + 1 / np.sqrt(count))


def _is_already_solved(task: Task) -> bool:
    """Nearly always right on unseen source rows, and about as sure on the target."""
    if task.held_out.sum() < _FEWEST_HELD_OUT:
        return False
    classifier = Predictor(task.without_held_out.classifier)
    on_target, on_source = map(classifier.probabilities, (task.target, task.source[task.held_out]))
    right = (on_source.argmax(1) == task.labels[task.held_out]).mean()
    return bool(right >= _NEARLY and on_target.max(1).mean() >= _NEARLY * on_source.max(1).mean())
