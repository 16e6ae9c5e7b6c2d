"""The loss of one training step: eq. 4 of the deep paper, and the default recipe's additions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from subalign.core.arrays import sample_indices
from subalign.core.domains import StoredDomain
from subalign.tafe import distributed
from subalign.tafe.augment import Augmenter
from subalign.tafe.backgrounds import unfamiliar_share
from subalign.tafe.batches import TrainingImages
from subalign.tafe.learner import Learner
from subalign.tafe.losses import target_loss
from subalign.tafe.recipe import Recipe
from subalign.tafe.spec import NetworkSpec

_REVIEW_SAMPLE = 2000
_THRESHOLD, _EARLY_THRESHOLD = 0.7, 0.95
_LATE_SMOOTHING = 0.1  # any earlier, it locks wrong pseudo-labels in
_SMALL_SAMPLE = 500
_MOST_REPAINTED = 0.6  # the rest keep their colours, which may be what tells the classes apart


@dataclass(frozen=True)
class Lesson:
    """What the target losses aim at."""

    shares: Tensor
    guesses: Tensor | None = None  # a teacher's probabilities for the review sample
    taught_until: int = 0  # from this step on, the TAFE follows its own guesses
    drops_entropy: bool = False


class Objective:
    """A step's batch depends only on the seed and the step, so resuming needs no random state."""

    def __init__(
        self,
        source: StoredDomain,
        target: StoredDomain,
        spec: NetworkSpec,
        recipe: Recipe,
        device: torch.device,
    ) -> None:
        self.source, self.target = (TrainingImages(d, spec, device) for d in (source, target))
        self.recipe, self._size, self._device = recipe, spec.size, device
        self.labels = torch.from_numpy(source.labels.copy())
        self.trainable = torch.from_numpy(np.flatnonzero(~source.held_out))
        sizes = torch.bincount(self.labels[self.trainable])[self.labels[self.trainable]]
        # The default draws classes equally often: the source's shares say nothing of the target's.
        self._cumulative = (
            (torch.ones(len(sizes)) if recipe.paper else 1 / sizes).double().cumsum(0)
        )
        self._repainted = self._share_to_repaint() if recipe.digits and not recipe.paper else 0.0

    def __call__(self, learner: Learner, step: int, lesson: Lesson | None) -> Tensor:
        """With no `lesson`, the loss on the source alone."""
        recipe, late = self.recipe, self.recipe.is_late(step)
        shared = self._generator(step, 0)
        augment = Augmenter(self._generator(step, 1 + distributed.rank()), self._device)
        draws = torch.rand(_whole_batch(recipe.source_batch), generator=shared, dtype=torch.float64)
        labelled = self.trainable[
            torch.searchsorted(self._cumulative, draws * self._cumulative[-1])
        ]
        view = self._view(augment, self.source[_own(labelled)], late, strong=False)
        views = [augment.repaint(view, self._repainted)]
        teacher = lesson.guesses if lesson and step < lesson.taught_until else None
        if lesson:
            count = len(self.target if teacher is None else teacher)
            drawn = torch.randint(count, (_whole_batch(recipe.target_batch),), generator=shared)
            images = self.target[_own(drawn)]
            if recipe.paper:
                views.append(self._view(augment, images, late, strong=False))
            else:
                strong = augment.cut_out(self._view(augment, images, late, strong=True))
                views += [self.target.centre(images), strong]

        own_logits = learner.logits(torch.cat(views)).split([len(view) for view in views])
        logits = [distributed.gather(part) for part in own_logits]
        smoothing = _LATE_SMOOTHING if late else 0.0
        labels = self.labels[labelled].to(self._device)
        loss = cross_entropy(logits[0], labels, label_smoothing=smoothing)
        if lesson:
            shares = lesson.shares.to(self._device)
            entropy_weight = 0 if lesson.drops_entropy else recipe.entropy_weight
            loss = loss + target_loss(logits[1], shares, entropy_weight, recipe.balance_weight)
        if len(logits) == 3:
            own = teacher is None
            guessed = logits[1].detach().softmax(1) if teacher is None else teacher[drawn]
            confidence, guesses = guessed.to(self._device).max(1)
            taught = cross_entropy(logits[2], guesses, reduction="none", label_smoothing=smoothing)
            sure = confidence > (_EARLY_THRESHOLD if own and not late else _THRESHOLD)
            loss = loss + (taught * sure).mean()
        return loss

    def review_batches(self) -> Iterator[Tensor]:
        """The same sample of the target each time."""
        return self._batches(self.target, torch.arange(min(len(self.target), _REVIEW_SAMPLE)))

    def source_batches(self) -> Iterator[Tensor]:
        return self._batches(self.source, self.trainable[_small_sample(len(self.trainable))])

    def _batches(self, images: TrainingImages, sample: Tensor) -> Iterator[Tensor]:
        return (images.centre(images[batch]) for batch in sample.split(self.recipe.source_batch))

    def _share_to_repaint(self) -> float:
        """Repainting costs a small network accuracy, so only a target that needs it gets it."""
        source, target = (each[_small_sample(len(each))] for each in (self.source, self.target))
        return _MOST_REPAINTED * unfamiliar_share(source, target)

    def _view(self, augment: Augmenter, images: Tensor, late: bool, strong: bool) -> Tensor:
        if not self.recipe.digits:
            return augment.photograph(images, self._size, strong)
        return images if self.recipe.paper else augment.small_image(images, mild=late)

    def _generator(self, step: int, stream: int) -> torch.Generator:
        seed = np.random.SeedSequence([self.recipe.seed, step, stream]).generate_state(1)[0]
        return torch.Generator().manual_seed(int(seed))


def _small_sample(count: int) -> Tensor:
    return torch.from_numpy(sample_indices(count, _SMALL_SAMPLE, 0))


def _whole_batch(size: int) -> int:
    """Rounded up so that each process gets an equal part, of at least two for batch norm."""
    world = distributed.world_size()
    return max(2, -(-size // world)) * world


def _own(indices: Tensor) -> Tensor:
    return indices.chunk(distributed.world_size())[distributed.rank()]
