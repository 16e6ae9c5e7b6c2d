"""How far the self-trained model may overrule the classifier."""

from dataclasses import dataclass, replace

from subalign.alignment.guard import FAIR_SUPPORT, GOOD_SUPPORT, STRONG_SUPPORT
from subalign.alignment.predictor import Predictor, SelfTrained
from subalign.alignment.task import Task


@dataclass(frozen=True)
class Blend:
    """Weights on the two sets of scores. Their ratio sets the answer, their size its confidence."""

    self_trained: float
    classifier: float
    least_support: float  # that the guard asks of it

    def predictor(self, start: Predictor, head: SelfTrained) -> Predictor:
        return replace(start, self_trained=head.weighted(self.self_trained, self.classifier))


_BOLD, _CAUTIOUS = (0.55, 0.22), (0.1, 1)


def blends(task: Task) -> list[Blend]:
    """The boldest first. Taking clusters for classes needs to know which classes there are."""
    if task.shares.look_partial:
        return [Blend(*_BOLD, STRONG_SUPPORT), Blend(*_CAUTIOUS, GOOD_SUPPORT)]
    if task.shares.skew:
        return [Blend(*_CAUTIOUS, GOOD_SUPPORT)]
    cautious = Blend(*_CAUTIOUS, FAIR_SUPPORT)
    return [cautious] if task.is_small else [Blend(*_BOLD, GOOD_SUPPORT), cautious]
