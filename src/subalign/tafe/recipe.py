"""What each `auto` of TAFE training stands for. The rules see sizes, never names or labels."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from subalign.settings import Auto, Settings
from subalign.tafe.spec import DIGITS

_T = TypeVar("_T")

_LARGEST_SMALL_IMAGE = 64
_PHOTO_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
_PAPER_BACKBONE = "resnet50.tv_in1k"


@dataclass(frozen=True)
class Recipe:
    paper: bool
    digits: bool
    steps: int
    source_batch: int
    target_batch: int
    learning_rate: float
    entropy_weight: float
    may_drop_entropy: bool  # if the source's classes turn out to overlap
    balance_weight: float
    estimates_shares: bool
    seed: int

    @property
    def warm_up_steps(self) -> int:
        """Target losses from the first step can collapse, so the default starts without them."""
        return 0 if self.paper else self.steps // 4

    def is_late(self, step: int) -> bool:
        """Late steps polish: milder augmentation, smoothed labels, more pseudo-labels."""
        return not self.paper and step > max(0.4 * self.steps, min(500, 0.55 * self.steps))

    def rate_at(self, step: int) -> float:
        if self.paper:
            return self.learning_rate
        rising, falling = (step + 1) / (0.1 * self.steps), (self.steps - step) / (0.6 * self.steps)
        return self.learning_rate * min(rising, falling, 1)


def _or(setting: Auto | _T, default: _T) -> _T:
    return default if setting == "auto" else setting


def backbone_name(settings: Settings, source_side: int) -> str:
    if source_side <= _LARGEST_SMALL_IMAGE and settings.tafe.finetune is not False:
        return _or(settings.tafe.backbone, DIGITS)
    return _or(
        settings.tafe.backbone, _PAPER_BACKBONE if settings.follows_paper else _PHOTO_BACKBONE
    )


def digit_size(settings: Settings, smaller_side: int) -> int:
    """Detail that only one domain has would tell the domains apart, not the classes."""
    # The default network halves a 32-pixel image at once, so it can afford that size sooner.
    coarse = smaller_side < (28 if settings.follows_paper else 16)
    return _or(settings.tafe.image_size, 16 if coarse else 32)


def is_trained(settings: Settings, backbone: str) -> bool:
    return _or(settings.tafe.finetune, backbone == DIGITS or settings.follows_paper)


def choose_recipe(settings: Settings, backbone: str, sample_count: int, class_count: int) -> Recipe:
    tafe, paper, digits = settings.tafe, settings.follows_paper, backbone == DIGITS
    if digits and paper:
        steps, batch, rate = 600, 512, 2e-4
    elif digits:
        steps, batch, rate = int(np.clip(sample_count // 20, 900, 3000)), 64, 4e-3
    else:
        steps, batch, rate = 2000, 32, 1e-3 if paper else 3e-5
    batch = _or(tafe.batch_size, batch)
    return Recipe(
        paper=paper,
        digits=digits,
        steps=_or(tafe.steps, steps),
        source_batch=batch,
        target_batch=batch if paper else max(2, batch * 3 // 4),
        learning_rate=_or(tafe.learning_rate, rate),
        entropy_weight=_or(tafe.entropy_weight, 0.1),
        may_drop_entropy=tafe.entropy_weight == "auto" and not paper,
        # The loss is a mean over classes; these weights are for its sum.
        balance_weight=_or(tafe.balance_weight, (0.1 if paper else 0.5) * class_count),
        estimates_shares=settings.estimates_shares,
        seed=settings.seed,
    )
