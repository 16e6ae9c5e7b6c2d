"""Label-free signs that an adapted model is worse than the one it would replace."""

from subalign.alignment.predictor import Predictor
from subalign.alignment.task import Task
from subalign.core.arrays import Matrix
from subalign.learning.shares import overturned

_NO_SHIFT = 0.95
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
    """A classifier as sure on the target as on unseen source samples leaves nothing to win."""
    changed = (unaligned.argmax(1) != candidate.argmax(1)).mean()
    if changed <= _HARMLESS_CHANGE or task.shares.skew or task.held_out.sum() < _FEWEST_HELD_OUT:
        return None
    classifier = Predictor(task.without_held_out.classifier)
    on_target, on_source = (
        classifier.probabilities(rows).max(1).mean()
        for rows in (task.target, task.source[task.held_out])
    )
    if on_target < _NO_SHIFT * on_source:
        return None
    return f"it changes {changed:.0%} of the predictions, though the target shows no shift"
