"""How far the self-trained model may overrule the classifier, judged without labels."""

from dataclasses import dataclass, replace

from subalign.alignment.methods import Alignment
from subalign.alignment.predictor import Predictor
from subalign.alignment.self_training import self_train
from subalign.alignment.task import Task

_CLEAR_SCORE = 0.6


@dataclass(frozen=True)
class Blend:
    """Weights on the two sets of scores. Their ratio sets the answer, their size its confidence."""

    self_trained: float
    classifier: float
    least_gain: float = 0.01  # in the label-free score, for `auto` to take the blend

    def predictor(self, task: Task, start: Alignment) -> Predictor:
        head = self_train(task.space, task.shares, task.unsampled)
        return replace(
            start.predictor, self_trained=head.weighted(self.self_trained, self.classifier)
        )


def choose_blend(task: Task, unaligned_score: float) -> Blend:
    """Self-training takes clusters for classes. That needs many rows of each, in clear clusters."""
    if task.is_small or task.shares.look_uneven:
        return Blend(0.25, 1, least_gain=0.08)
    return Blend(0.55, 0.22) if unaligned_score >= _CLEAR_SCORE else Blend(0.3, 0.6)
