"""Label-free signs that an adapted model is worse than the one it would replace."""

from dataclasses import dataclass

import numpy as np

from subalign.alignment.class_space import nearest_rows
from subalign.alignment.methods import Alignment
from subalign.alignment.predictor import Predictor
from subalign.alignment.target_shares import BALANCED, evenness_of
from subalign.alignment.task import Task
from subalign.core.arrays import Matrix, sample_indices, unit_rows
from subalign.learning.shares import overturned

_WORSE_SCORE = 0.02
_CLEAR_SCORE, _CLEAR_GAIN = 0.85, 0.08
_WEAK_AGREEMENT = 0.72
_CAUTIOUS_OVERTURN, _LARGEST_OVERTURN = 0.07, 0.7
_FEWEST_TO_SCORE = 50
_HARMLESS_CHANGE = 0.01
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


def objection(
    task: Task, candidate: Candidate, unaligned: Candidate, source_only: Candidate
) -> str | None:
    labels, gain = candidate.probabilities.argmax(1), candidate.score - source_only.score
    share = overturned(source_only.probabilities, labels)
    overturns = f"it overturns {share:.0%} of the source-only model's surest predictions"
    if share > _LARGEST_OVERTURN:
        return overturns
    # The score means little on a target of few classes: it rewards splitting them.
    if gain < -_WORSE_SCORE and not task.shares.skew:
        return "it follows the target's clusters less well than the source-only model"
    clearly_better = candidate.score >= _CLEAR_SCORE and gain >= _CLEAR_GAIN
    if clearly_better and task.shares.skew < 1 and len(labels) >= _FEWEST_TO_SCORE:
        return None
    if share > _CAUTIOUS_OVERTURN and (doubt := _doubt(task, candidate, source_only)):
        return f"{overturns}, on {doubt}"

    changed = (unaligned.probabilities.argmax(1) != labels).mean()
    if changed <= _HARMLESS_CHANGE or task.shares.skew:
        return None
    if candidate.stage == "aligned" and task.is_small:
        return f"it changes {changed:.0%} of the predictions, on a target too small to align"
    if _domains_mix(task):
        return f"it changes {changed:.0%} of the predictions, though the target shows no shift"
    if _is_already_solved(task):
        return f"it changes {changed:.0%} of the predictions of a classifier that is already sure"
    return None


def _doubt(task: Task, candidate: Candidate, source_only: Candidate) -> str | None:
    """Why the target is no ground for overturning sure predictions."""
    if task.is_small:
        return "a small target"
    if task.shares.look_uneven or evenness_of(source_only.probabilities) < BALANCED:
        return "a target whose classes look uneven"
    head = candidate.predictor.self_trained
    labels = (head(task.target) if head else candidate.probabilities).argmax(1)
    if (labels[task.space.nearest[:, :3]] == labels[:, None]).mean() < _WEAK_AGREEMENT:
        return "a target with no clear clusters"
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
