"""What the finished source-only network tells the TAFE about the target."""

from collections.abc import Iterator

import torch
from torch import Tensor

from subalign.learning.clusters import follow_clusters
from subalign.learning.shares import counted_shares, unevenness
from subalign.tafe import distributed
from subalign.tafe.learner import Learner
from subalign.tafe.objective import Lesson, Objective

_SHARPENING = 2  # undoes the label smoothing
_NEARLY_EQUAL, _MILDLY_UNEVEN = 0.08, 0.2
_RARE = 0.5  # of an equal share
_UNSURE = 0.11  # a teacher that expects more errors than this can miss a whole class
_OVERLAPPING = 0.04  # expected errors on the images that it was trained on
_ENOUGH_PER_CLASS = 30
_TAUGHT_SHARE_OF_STEPS = 0.25


def prepare_lesson(learner: Learner, objective: Objective) -> Lesson:
    """The shares stay fixed. If they followed the TAFE, a class that it misses would die out."""
    recipe, classes = objective.recipe, learner.classifier.out_features
    equal = torch.full((classes,), 1 / classes)
    if recipe.paper:
        return Lesson(equal)
    features, own = _opinion(learner, objective.review_batches(), recipe.digits)
    _, on_source = _opinion(learner, objective.source_batches(), recipe.digits)
    guesses = torch.from_numpy(follow_clusters(own.numpy(), features.numpy())).float()
    own, guesses, on_source = distributed.from_first((own, guesses, on_source))
    shares = _target_shares(own, guesses) if recipe.estimates_shares else equal
    # A network can fit any split of a small target, so there its own guesses add only noise.
    is_small = len(objective.target) < _ENOUGH_PER_CLASS * classes
    taught = (recipe.steps - recipe.warm_up_steps) * (1 if is_small else _TAUGHT_SHARE_OF_STEPS)
    # Lowering the entropy pushes boundaries into gaps, and classes that overlap have none.
    drops_entropy = recipe.may_drop_entropy and _expected_errors(on_source) > _OVERLAPPING
    return Lesson(shares, guesses, recipe.warm_up_steps + int(taught), drops_entropy)


def _opinion(learner: Learner, batches: Iterator[Tensor], two_views: bool) -> tuple[Tensor, Tensor]:
    features, logits = learner.observe(batches, two_views)
    return features, (_SHARPENING * logits).softmax(1)


def _expected_errors(probabilities: Tensor) -> float:
    return 1 - float(probabilities.max(1).values.mean())


def _target_shares(own: Tensor, guesses: Tensor) -> Tensor:
    """The clusters' shares, made more equal as far as the teacher's errors could explain them.

    Not where a sure teacher finds a class rare: pulling samples into an absent class does harm.
    """
    shares = shares_of(guesses)
    equal, uneven = torch.full_like(shares, 1 / len(shares)), unevenness(shares.numpy())
    if uneven < _NEARLY_EQUAL and (shares > _RARE * equal).all():
        return equal
    expected_errors = _expected_errors(own)
    all_present = expected_errors > _UNSURE or (shares_of(own) > _RARE * equal).all()
    if uneven < _MILDLY_UNEVEN and all_present:
        return shares.lerp(equal, min(1, expected_errors / uneven))
    return shares


def shares_of(probabilities: Tensor) -> Tensor:
    labels, classes = probabilities.argmax(1).numpy(), probabilities.shape[1]
    return torch.from_numpy(counted_shares(labels, classes)).float()
