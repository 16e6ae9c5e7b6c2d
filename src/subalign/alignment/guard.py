"""Label-free signs that an adapted model is worse than the one it would replace."""

import numpy as np

from subalign.alignment.class_space import nearest_rows
from subalign.alignment.predictor import Predictor
from subalign.alignment.task import Task
from subalign.core.arrays import Matrix, sample_indices, unit_rows
from subalign.learning.shares import overturned

_NEARLY = 0.95
_MIXING_SAMPLE = 1000
_FEWEST_HELD_OUT = 5
_HARMLESS_CHANGE = 0.01
_CAUTIOUS_OVERTURN = 0.07
_LARGEST_OVERTURN = 0.7
_EVEN = 0.9
_ENOUGH_PER_CLASS = 12


def objection_to_change(task: Task, source_only: Matrix, candidate: Matrix) -> str | None:
    """Overturning sure predictions is trusted only where the target's clusters can be classes."""
    share = overturned(source_only, candidate.argmax(1))
    finding = f"it overturns {share:.0%} of the source-only model's surest predictions"
    if share > _LARGEST_OVERTURN:
        return finding
    if share > _CAUTIOUS_OVERTURN and task.shares.evenness < _EVEN:
        return f"{finding}, on a target whose classes look uneven"
    if share > _CAUTIOUS_OVERTURN and len(task.target) < _ENOUGH_PER_CLASS * task.class_count:
        return f"{finding}, on a small target"
    return None


def objection_without_shift(task: Task, unaligned: Matrix, candidate: Matrix) -> str | None:
    changed = (unaligned.argmax(1) != candidate.argmax(1)).mean()
    if changed <= _HARMLESS_CHANGE or task.shares.skew:
        return None
    if _domains_mix(task):
        return f"it changes {changed:.0%} of the predictions, though the target shows no shift"
    if _is_already_solved(task):
        return f"it changes {changed:.0%} of the predictions of a classifier that is already sure"
    return None


def _domains_mix(task: Task) -> bool:
    """A two-sample test: in one distribution, a row's nearest neighbour is as likely from either."""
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
