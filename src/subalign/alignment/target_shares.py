"""Which classes the target holds, judged before any alignment."""

from dataclasses import dataclass

import numpy as np

from subalign.alignment.class_space import ClassSpace, class_means
from subalign.core.arrays import Matrix, Vector, softmax
from subalign.learning.shares import effective_classes, em_shares

_TEMPERATURE = 0.04
# Evenness above the first is put down to classifier error; below the second, to absent classes.
_BALANCED, _PARTIAL = 0.75, 0.55
_EVEN = 0.9
_SMALL_SAMPLE_BIAS = 0.7


@dataclass(frozen=True)
class TargetShares:
    estimate: Vector
    evenness: float  # effective number of classes, as a share of the source's
    skew: float  # from 0, treat the classes as equally common, to 1, trust the estimate

    @classmethod
    def uniform(cls, class_count: int) -> "TargetShares":
        return cls(np.full(class_count, 1 / class_count), 1.0, 0.0)

    @property
    def look_uneven(self) -> bool:
        return self.evenness < _EVEN

    @property
    def look_partial(self) -> bool:
        return self.skew >= 1

    @property
    def trusted(self) -> Vector:
        return self.skew * self.estimate + (1 - self.skew) / len(self.estimate)

    def shift(self, class_centres: Matrix, target: Matrix) -> Vector:
        """From the target's mean to the mean of a source with the same mix of classes."""
        return np.asarray(self.trusted @ class_centres - target.mean(0), np.float32)


def _evenness(probabilities: Matrix) -> float:
    count, classes = probabilities.shape
    correction = 1 + _SMALL_SAMPLE_BIAS * classes / count  # a small sample misses classes by chance
    return min(1.0, effective_classes(probabilities.mean(0)) / classes * correction)


def estimate_shares(space: ClassSpace) -> TargetShares:
    as_it_is = _estimate(space, space.target)
    if not as_it_is.skew:
        return as_it_is
    # A large shift also piles predictions into few classes. Keep the explanation that fits better.
    centres = class_means(space.source, space.labels, space.class_count)
    few, every = (
        space.target + shares.shift(centres, space.target)
        for shares in (as_it_is, TargetShares.uniform(space.class_count))
    )
    return _estimate(space, every) if _misfit(every, centres) < _misfit(few, centres) else as_it_is


def _misfit(rows: Matrix, centres: Matrix) -> float:
    closest = ((centres**2).sum(1) - 2 * rows @ centres.T).min(1)
    return float(((rows**2).sum(1) + closest).mean())


def _estimate(space: ClassSpace, target: Matrix) -> TargetShares:
    smoothed = space.smoothed(target)
    projections = space.projections(target[:0], space.labels[:0])
    similarity = np.mean([p(smoothed) @ space.source_centres(p).T for p in projections], 0)
    probabilities = softmax(similarity.astype(np.float64) / _TEMPERATURE)
    average, evenness = probabilities.mean(0), _evenness(probabilities)
    skew = float(np.clip((_BALANCED - evenness) / (_BALANCED - _PARTIAL), 0, 1))
    # EM empties rare classes, which is right only where some really are absent.
    return TargetShares(skew * em_shares(probabilities) + (1 - skew) * average, evenness, skew)
