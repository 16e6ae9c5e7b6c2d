"""Whether an adapted model has earned the place of a simpler one, judged without labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from subalign.alignment import evidence
from subalign.alignment.methods import Alignment
from subalign.alignment.predictor import Embedding, Predictor
from subalign.alignment.task import Task
from subalign.core.arrays import Indices, Matrix, unit_rows
from subalign.learning.neighbours import nearest_rows
from subalign.learning.shares import counted_shares, overturned

SOME_SUPPORT, FAIR_SUPPORT, GOOD_SUPPORT, STRONG_SUPPORT = 0.05, 0.2, 0.3, 0.4

_FAIR_TRIP = 0.45
_TRIP_PER_CHANGE, _LARGEST_TRIP_LOSS = 0.2, 0.15
_CLUSTERED = 0.35  # a score; below it, the class centres are mostly noise
_CLEAR_GAIN = 0.08
_FAR_SHIFT = 2
_LARGEST_OVERTURN = 0.7
_HARMLESS_CHANGE = 0.001
_MOSTLY_ONE_CLASS = 0.75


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

    def changed_from(self, other: "Candidate") -> float:
        return float((self.labels != other.labels).mean())


@dataclass(frozen=True)
class Guard:
    """Each public method gives the reason to set `candidate` aside, or None."""

    task: Task
    unaligned: Candidate

    def against_unaligned(self, candidate: Candidate, least_support: float) -> str | None:
        simpler = self.unaligned
        if self._is_beyond_doubt(candidate, simpler):
            return None
        if self._leads_back(candidate, simpler):
            return self._needlessness
        return (
            _contradiction(candidate, simpler)
            or _lack_of_support(candidate, simpler, self.task.space.nearest, least_support)
            or self._needlessness
            or self._doubt_about_shares()
        )

    def against_source_only(
        self, candidate: Candidate, source_only: Candidate, rows: Matrix
    ) -> str | None:
        """A TAFE clusters the target by its own labels, so the source-only `rows` must judge it."""
        if any(test(candidate, source_only) for test in (self._is_beyond_doubt, self._leads_back)):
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
            return STRONG_SUPPORT if task.trained_classifier else GOOD_SUPPORT
        if task.is_small or task.trained_classifier is None:
            return FAIR_SUPPORT
        # With a shift and every class well represented, a TAFE learns what neighbours cannot show.
        return SOME_SUPPORT if task.shares.look_uneven or self._domains_mix else None

    def _is_beyond_doubt(self, candidate: Candidate, simpler: Candidate) -> bool:
        """It changes next to nothing, or closes half of the gap to a perfect score."""
        if candidate.changed_from(simpler) <= _HARMLESS_CHANGE:
            return True
        # The score rewards splitting a target of few classes, or of few rows.
        if self.task.is_small or self.task.shares.skew:
            return False
        if candidate.score - simpler.score < max(_CLEAR_GAIN, 1 - candidate.score):
            return False
        # It also rewards following clusters that are not classes at all.
        return self._trip(candidate) >= max(_FAIR_TRIP, self._trip(simpler) - _LARGEST_TRIP_LOSS)

    def _leads_back(self, candidate: Candidate, simpler: Candidate) -> bool:
        """The round trip bears out self-training's labels, even where whole clusters have moved."""
        task = self.task
        # A TAFE, and alignment, are fitted to flatter this measure.
        if task.trained_classifier or candidate.stage != "self_trained":
            return False
        if task.is_small or candidate.score < max(simpler.score, _CLUSTERED):
            return False
        trip, least = self._trip(candidate), self._trip(simpler)
        if task.shares.look_uneven:  # filling a rare class with anything raises the round trip
            least += _TRIP_PER_CHANGE * candidate.changed_from(simpler)
        return trip >= max(least, _FAIR_TRIP)

    def _trip(self, candidate: Candidate) -> float:
        return evidence.round_trip(self.task.space, candidate.labels)

    def _doubt_about_shares(self) -> str | None:
        if self.task.shares.skew and evidence.shift_beyond_classes(self.task.space) > _FAR_SHIFT:
            return "the shift is too large to tell which classes are absent"
        return None

    @cached_property
    def _domains_mix(self) -> bool:
        return evidence.domains_mix(self.task)

    @cached_property
    def _needlessness(self) -> str | None:
        if self._domains_mix:
            return "the target shows no shift"
        if evidence.is_already_solved(self.task):
            return "the classifier is already about as sure as on the source"
        return None


def _lack_of_support(
    candidate: Candidate, simpler: Candidate, nearest: Indices, least: float
) -> str | None:
    if evidence.support(candidate.labels, simpler.probabilities, nearest) >= least:
        return None
    changed = candidate.changed_from(simpler)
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
