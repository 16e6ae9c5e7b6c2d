"""Estimating how much of the target each class makes up."""

import numpy as np

from subalign.core.arrays import Indices, Matrix, Vector

_EM_ROUNDS = 100


def counted_shares(labels: Indices, class_count: int) -> Vector:
    return np.bincount(labels, minlength=class_count) / len(labels)


def em_shares(probabilities: Matrix) -> Vector:
    """The shares most likely given predictions made under equal shares (Saerens et al., 2002)."""
    shares = np.full(probabilities.shape[1], 1 / probabilities.shape[1])
    for _ in range(_EM_ROUNDS):
        evidence = np.maximum(probabilities @ shares, 1e-300)
        shares = shares * (1 / evidence @ probabilities) / len(probabilities)
    return shares


def unevenness(shares: Vector) -> float:
    """The share of samples that would have to change class to make the classes equal."""
    return float(np.abs(shares - 1 / len(shares)).sum() / 2)


def effective_classes(shares: Vector) -> float:
    """The number of equally common classes that would have the same entropy."""
    present = shares[shares > 0]
    return float(np.exp(-(present * np.log(present)).sum()))


def overturned(reference: Matrix, labels: Indices) -> float:
    """How much of the surer half of the `reference` predictions `labels` contradicts."""
    surer = np.argsort(-reference.max(1), kind="stable")[: (len(labels) + 1) // 2]
    return float((reference.argmax(1) != labels)[surer].mean())
