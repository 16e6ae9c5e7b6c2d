"""What lies behind the subject of a small image."""

import torch
from torch import Tensor

_NEARBY = 0.25  # in every channel; the usual changes of tone reach about this far
_FAMILIAR = 0.05  # of the source


def background(images: Tensor) -> Tensor:
    """Each image's median colour down its two sides, which a subject touches least."""
    return torch.cat([images[..., 0], images[..., -1]], 2).median(2).values


def unfamiliar_share(source: Tensor, target: Tensor) -> float:
    """The share of the target's images on a background that the source hardly shows."""
    distances = torch.cdist(background(target), background(source), p=torch.inf)
    return float(((distances < _NEARBY).float().mean(1) < _FAMILIAR).float().mean())
