"""Pausing TAFE training to look at the target."""

import torch
from torch import Tensor

from subalign.core.progress import say
from subalign.learning.shares import overturned
from subalign.tafe import distributed
from subalign.tafe.learner import Learner, State, nested, section
from subalign.tafe.objective import Lesson, Objective
from subalign.tafe.teacher import shares_of

_COLLAPSED = 0.5  # the share of sure predictions overturned between two reviews


def review(
    learner: Learner, objective: Objective, lesson: Lesson, watch: State, step: int
) -> State:
    """What to remember until the next review. `collapsed` ends the target losses."""
    recipe = objective.recipe
    if lesson.guesses is None:  # the paper has no teacher, and no guard against collapse
        can_count = recipe.estimates_shares and (step > 0 or not recipe.digits)
        return {"shares": shares_of(_on_target(learner, objective))} if can_count else {}
    # The TAFE is meant to leave the warm-up's predictions for its teacher's.
    seen = _on_target(learner, objective) if watch else lesson.guesses
    if watch and _has_collapsed(watch["seen"], seen):
        say(collapse_note(step))
        learner.restore(section(watch, "good"))
        return {"collapsed": torch.tensor(step)}
    return {"seen": seen, **nested("good", learner.state())}


def collapse_note(step: int) -> str:
    return (
        f"TAFE training collapsed before step {step}; "
        "it went back to the last good state and finished on the source alone"
    )


def _has_collapsed(before: Tensor, now: Tensor) -> bool:
    flipped = overturned(before.numpy(), now.argmax(1).numpy())
    return flipped > _COLLAPSED or not now.isfinite().all()


def _on_target(learner: Learner, objective: Objective) -> Tensor:
    _, logits = learner.observe(objective.review_batches())
    return distributed.from_first(logits.softmax(1))
