"""The deep paper's losses on unlabelled target predictions (Thopalli et al., section III-B).

Alignment needs only their derivative, which is `alignment.descent.target_gradient`.
"""

import math

import torch
from torch import Tensor


def conditional_entropy(logits: Tensor) -> Tensor:
    """Mean entropy of the predictions (eq. 3)."""
    log_p = logits.log_softmax(1)
    return -(log_p.exp() * log_p).sum(1).mean()


def class_balance(logits: Tensor, shares: Tensor) -> Tensor:
    """Binary cross-entropy between the batch's mean prediction and `shares`, averaged over classes.

    It works on logarithms throughout: in float32 a saturated mean prediction is exactly 0 or 1.
    """
    log_mean = logits.log_softmax(1).logsumexp(0) - math.log(len(logits))
    is_top = torch.arange(len(shares), device=logits.device) == log_mean.argmax()
    # Only the largest mean can be near 1, and its complement is the sum of the others.
    others = log_mean.masked_fill(is_top, -math.inf)
    log_rest = torch.where(is_top, others.logsumexp(0), torch.log1p(-others.exp()))
    return -(shares * log_mean + (1 - shares) * log_rest).mean()


def target_loss(logits: Tensor, shares: Tensor, entropy: float, balance: float) -> Tensor:
    """The unlabelled terms of eq. 4, with their weights."""
    return entropy * conditional_entropy(logits) + balance * class_balance(logits, shares)
