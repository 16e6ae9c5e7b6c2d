"""Pausing TAFE training to look at the target: for collapse, and for its class shares."""

import torch
from torch import Tensor

from subalign.core.progress import say
from subalign.learning.shares import counted_shares, overturned, unevenness
from subalign.tafe import distributed
from subalign.tafe.learner import Learner, State, nested, section
from subalign.tafe.objective import Objective

_COLLAPSED = 0.5  # the share of sure predictions overturned between two reviews
_NEARLY_EQUAL, _VERY_UNEVEN = 0.065, 0.35
_ENOUGH_PER_CLASS = 30
_UNEVENNESS_FROM_ERRORS = 2.2  # times the square of the share that augmentation relabels


def review(
    learner: Learner, objective: Objective, watch: State, step: int, finished: State
) -> State:
    """What to train with next: `shares` for the balance loss, or `collapsed` and no target losses.

    A poor classifier's counts are uneven even if the target is not, and training towards them
    locks its errors in. So equal shares go on trial first. A target that resists their pull
    really is uneven: training goes on from the `finished` source-only network, and its counts.
    """
    recipe, classes = objective.recipe, learner.classifier.out_features
    equal = torch.full((classes,), 1 / classes)
    if (step == 0 and recipe.digits) or (recipe.paper and not recipe.estimates_shares):
        return {"shares": equal}
    seen = _on_target(learner, objective, step, disturbed=False)
    labels, counted = seen.argmax(1), _counted(seen)
    if recipe.paper:
        return {"shares": counted}

    broken = not seen.isfinite().all()
    if "seen" in watch and (
        broken or overturned(watch["seen"].numpy(), labels.numpy()) > _COLLAPSED
    ):
        say(collapse_note(step))
        learner.restore(section(watch, "good"))
        return {"collapsed": torch.tensor(step)}
    uneven = unevenness(counted.numpy())
    if "on_trial" in watch and uneven > _NEARLY_EQUAL:
        learner.restore(finished)
        seen = _on_target(learner, objective, step, disturbed=False)
        return {"shares": _counted(seen), "seen": seen, **nested("good", finished)}

    following = {"shares": equal, "seen": seen, **nested("good", learner.state())}
    if not recipe.estimates_shares or uneven <= _NEARLY_EQUAL:
        return following
    if "seen" not in watch and _can_be_balanced(counted, objective):
        relabelled = _on_target(learner, objective, step, disturbed=True).argmax(1) != labels
        if uneven < _UNEVENNESS_FROM_ERRORS * relabelled.float().mean() ** 2:
            return following | {"on_trial": torch.tensor(True)}
    return following | {"shares": _without_growth(counted, watch.get("shares", equal))}


def needs_finished_teacher(learner: Learner, objective: Objective) -> bool:
    """On a small or very uneven target the balance loss cannot correct early errors.

    There the TAFE starts from the finished source-only network, not from the warm-up.
    """
    if objective.recipe.paper:
        return False
    counted = _counted(_on_target(learner, objective, 0, disturbed=False))
    return not _can_be_balanced(counted, objective)


def _can_be_balanced(counted: Tensor, objective: Objective) -> bool:
    """Not very uneven, and not so small that the network could fit any split of it."""
    large = len(objective.target) >= _ENOUGH_PER_CLASS * len(counted)
    return large and unevenness(counted.numpy()) <= _VERY_UNEVEN


def _counted(seen: Tensor) -> Tensor:
    return torch.from_numpy(counted_shares(seen.argmax(1).numpy(), seen.shape[1])).float()


def _without_growth(counted: Tensor, before: Tensor) -> Tensor:
    """On a very uneven target a rare class may be mere errors, which must not feed themselves."""
    if unevenness(before.numpy()) <= _VERY_UNEVEN:
        return counted
    capped = torch.where(before < 1 / len(before), torch.minimum(counted, before), counted)
    return capped / capped.sum().clamp_min(1e-9)


def collapse_note(step: int) -> str:
    return (
        f"TAFE training collapsed before step {step}; "
        "it went back to the last good state and finished on the source alone"
    )


@torch.no_grad()
def _on_target(learner: Learner, objective: Objective, step: int, disturbed: bool) -> Tensor:
    learner.network.eval()
    logits = list(map(learner.logits, objective.review_batches(step, disturbed)))
    learner.network.train()
    return distributed.from_first(torch.cat(logits).softmax(1).cpu())
