"""What the finished source-only network tells the TAFE about the target."""

import torch
from torch import Tensor

from subalign.learning.clusters import follow_clusters
from subalign.learning.shares import counted_shares, unevenness
from subalign.tafe import distributed
from subalign.tafe.learner import Learner
from subalign.tafe.objective import Lesson, Objective

_SHARPENING = 2  # undoes the label smoothing
_NEARLY_EQUAL, _RARE = 0.08, 0.5
_ENOUGH_PER_CLASS = 30
_TAUGHT_SHARE_OF_STEPS = 0.25


def prepare_lesson(learner: Learner, objective: Objective) -> Lesson:
    """The shares stay fixed. If they followed the TAFE, a class that it misses would die out."""
    recipe, classes = objective.recipe, learner.classifier.out_features
    equal = torch.full((classes,), 1 / classes)
    if recipe.paper:
        return Lesson(equal)
    features, logits = learner.observe(objective.review_batches(), two_views=recipe.digits)
    refined = follow_clusters((_SHARPENING * logits).softmax(1).numpy(), features.numpy())
    guesses = distributed.from_first(torch.from_numpy(refined).float())
    shares = shares_of(guesses)
    # A slight unevenness is more often the teacher's error than the target's own.
    nearly_equal = unevenness(shares.numpy()) < _NEARLY_EQUAL and shares.min() > _RARE / classes
    if nearly_equal or not recipe.estimates_shares:
        shares = equal
    # A network can fit any split of a small target, so there its own guesses add only noise.
    is_small = len(objective.target) < _ENOUGH_PER_CLASS * classes
    taught = (recipe.steps - recipe.warm_up_steps) * (1 if is_small else _TAUGHT_SHARE_OF_STEPS)
    return Lesson(shares, guesses, recipe.warm_up_steps + int(taught))


def shares_of(probabilities: Tensor) -> Tensor:
    labels, classes = probabilities.argmax(1).numpy(), probabilities.shape[1]
    return torch.from_numpy(counted_shares(labels, classes)).float()
