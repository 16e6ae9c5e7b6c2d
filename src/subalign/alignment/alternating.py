"""Algorithm 2 of the deep paper, and its ablations: the classifier and Φ, trained in turn.

The model is linear, so its gradients are written out. Loading torch would take as long as the fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from subalign.alignment.aligner import Aligner, Pull
from subalign.alignment.descent import Adam, MomentumSgd, label_gradient, target_gradient
from subalign.alignment.predictor import Linear
from subalign.core.arrays import Indices, Matrix, Vector
from subalign.core.errors import SubalignError
from subalign.core.rows import RowPair
from subalign.settings import AlignSettings

_BATCH = 512
_PRIMARY_SHARE = 0.8


@dataclass(frozen=True)
class Problem:
    rows: RowPair
    classifier: Linear
    shares: Vector  # what the class-balance loss asks for


def batches(count: int, seed: int) -> tuple[Iterator[Indices], Iterator[Indices]]:
    """Endless batches from the 80% that trains the classifier, and the 20% that trains Φ."""
    rng = np.random.default_rng(seed)
    order, cut = rng.permutation(count), max(1, int(count * _PRIMARY_SHARE))

    def draw(part: Indices) -> Iterator[Indices]:
        while True:
            yield part if len(part) <= _BATCH else rng.choice(part, _BATCH, replace=False)

    return draw(order[:cut]), draw(order[cut:] if cut < count else order)


class _Descent:
    def __init__(self, problem: Problem, aligner: Aligner | None, settings: AlignSettings) -> None:
        self._rows, self._shares = problem.rows, problem.shares
        self._aligner, self._settings = aligner, settings
        self.weight = np.array(problem.classifier.weight, np.float32, order="C")
        self.bias = np.array(problem.classifier.bias, np.float32)
        # The paper's rate suits network features. On larger ones it would diverge.
        stable_rate = 1 / max(float(np.square(self._rows.source[:_BATCH]).sum(1).mean()), 1e-30)
        rate = min(settings.classifier_learning_rate, stable_rate)
        self._sgd = MomentumSgd([self.weight, self.bias], rate)
        self._adam = Adam(aligner.phis if aligner else [], settings.phi_learning_rate)
        self._routes = np.full(len(self._rows.target), -1)
        self._reduced = aligner.in_source_bases(self.weight) if aligner else []

    def step_classifier(self, labelled: Indices, unlabelled: Indices, with_phi: bool) -> None:
        """Eq. 5."""
        source = np.asarray(self._rows.source[labelled], np.float32)
        by_logit = label_gradient(source @ self.weight + self.bias, self._rows.labels[labelled])
        by_weight, by_bias = source.T @ by_logit, by_logit.sum(0)
        if self._aligner:
            by_logit, pulls = self._through_aligner(self._aligner, unlabelled)
            by_weight += self._aligner.weight_gradient(pulls)
            if with_phi:
                self._adam.step(self._aligner.phi_gradients(pulls, self._reduced))
        else:
            target = np.asarray(self._rows.target[unlabelled], np.float32)
            by_logit = self._target_gradient(target @ self.weight)
            by_weight += target.T @ by_logit
        self._sgd.step([by_weight, by_bias + by_logit.sum(0)])
        self._reduced = self._aligner.in_source_bases(self.weight) if self._aligner else []

    def step_phi(self, aligner: Aligner, unlabelled: Indices) -> None:
        """Eq. 11."""
        _, pulls = self._through_aligner(aligner, unlabelled)
        self._adam.step(aligner.phi_gradients(pulls, self._reduced))

    def _through_aligner(self, aligner: Aligner, batch: Indices) -> tuple[Matrix, list[Pull]]:
        rows = np.asarray(self._rows.target[batch], np.float32)
        if (new := self._routes[batch] < 0).any():
            self._routes[batch[new]] = aligner.route(rows if new.all() else rows[new])
        groups = aligner.grouped(rows, self._routes[batch])
        by_logit = self._target_gradient(aligner.logits(groups, self.weight, self._reduced))
        return by_logit, aligner.pulls(groups, by_logit)

    def _target_gradient(self, logits: Matrix) -> Matrix:
        weights = self._settings.entropy_weight, self._settings.balance_weight
        return target_gradient(logits + self.bias, self._shares, *weights)


def optimise(
    problem: Problem, aligner: Aligner | None, method: str, settings: AlignSettings, seed: int
) -> tuple[Linear, list[list[Matrix]]]:
    """The refined classifier, and each Φ at the start and after every iteration."""
    descent = _Descent(problem, aligner, settings)
    labelled, _ = batches(len(problem.rows.source), seed)
    primary, auxiliary = batches(len(problem.rows.target), seed + 1)
    history = [aligner.snapshot()] if aligner else []
    for _ in range(settings.iterations):
        with np.errstate(all="ignore"):
            for _ in range(settings.steps):
                descent.step_classifier(next(labelled), next(primary), method == "joint")
            if aligner and method == "alternating":
                for _ in range(settings.steps):
                    descent.step_phi(aligner, next(auxiliary))
        phis = aligner.snapshot() if aligner else []
        if not all(np.isfinite(array).all() for array in (descent.weight, *phis)):
            raise SubalignError("the alignment loss is not finite; lower align's learning rates")
        history += [phis] if aligner else []
    return Linear(descent.weight, descent.bias), history
