"""Algorithm 2 of the deep paper, and its ablations: the classifier and Φ, trained in turn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from subalign.alignment.closed_form import closed_form_alignment
from subalign.alignment.predictor import Linear, Mapping, Piece
from subalign.core.arrays import Indices, Matrix, Vector
from subalign.core.errors import SubalignError
from subalign.learning.losses import target_loss
from subalign.settings import AlignSettings
from subalign.subspaces.candidates import SubspacePair
from subalign.subspaces.union import nearest_subspace

_BATCH = 512
_PRIMARY_SHARE = 0.8
_MOMENTUM = 0.9


@dataclass(frozen=True)
class Problem:
    source: Matrix
    labels: Indices
    target: Matrix
    classifier: Linear
    shares: Vector  # what the class-balance loss asks for


def _tensor(array: Matrix) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


class Aligner:
    """Eq. 10 about each subspace's mean, with one Φ per matched pair.

    `shift` moves the target's mean to where the source would have it.
    """

    def __init__(self, pair: SubspacePair, to_source: Matrix, shift: Vector) -> None:
        self._targets = pair.target.bases
        self._shift = shift
        self._links = [(int(s), int(t), float(to_source[s, t])) for s, t in np.argwhere(to_source)]
        self._ws = [_tensor(basis.vectors) for basis in pair.source.bases]
        self._wt = [_tensor(basis.vectors) for basis in self._targets]
        self._starts = [
            _tensor(closed_form_alignment(pair.source.bases[s], self._targets[t]))
            for s, t, _ in self._links
        ]
        self.phis = [start.clone() for start in self._starts]

    def route(self, target: Matrix) -> Indices:
        single = len(self._targets) == 1
        return np.zeros(len(target), int) if single else nearest_subspace(target, self._targets)

    def logits(self, rows: Tensor, routes: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """The classifier on Z Wt Φ Wsᵀ, multiplied from the right: no product is wider than it."""
        logits = torch.zeros(len(rows), len(bias))
        for t, basis in enumerate(self._targets):
            folded = self._wt[t] @ self._transform(t, weight)
            offset = _tensor(basis.mean + self._shift) @ weight - _tensor(basis.mean) @ folded
            logits = torch.where((routes == t)[:, None], rows @ folded + offset, logits)
        return logits + bias

    def _transform(self, target: int, then: Tensor | None = None) -> Tensor:
        parts = [
            share * (phi @ (self._ws[s].T if then is None else self._ws[s].T @ then))
            for (s, t, share), phi in zip(self._links, self.phis, strict=True)
            if t == target
        ]
        return torch.stack(parts).sum(0)

    def add_cost_gradient(self) -> None:
        """‖Wt Φ − Ws‖² (eq. 6) is ‖Φ − Φ*‖² plus a constant, as Wt is orthonormal."""
        for phi, start in zip(self.phis, self._starts, strict=True):
            assert phi.grad is not None
            phi.grad.add_(phi.detach() - start, alpha=2)

    def mapping(self) -> Mapping:
        return Mapping(
            [
                Piece(b.mean, b.vectors, self._transform(t).detach().numpy(), b.mean + self._shift)
                for t, b in enumerate(self._targets)
            ]
        )

    def snapshot(self) -> list[Matrix]:
        return [phi.detach().numpy().copy() for phi in self.phis]


def batches(count: int, seed: int) -> tuple[Iterator[Indices], Iterator[Indices]]:
    """Endless batches from the 80% that trains the classifier, and the 20% that trains Φ."""
    rng = np.random.default_rng(seed)
    order, cut = rng.permutation(count), max(1, int(count * _PRIMARY_SHARE))

    def draw(part: Indices) -> Iterator[Indices]:
        while True:
            yield part if len(part) <= _BATCH else rng.choice(part, _BATCH, replace=False)

    return draw(order[:cut]), draw(order[cut:] if cut < count else order)


def optimise(
    problem: Problem, aligner: Aligner | None, method: str, settings: AlignSettings, seed: int
) -> tuple[Linear, list[list[Matrix]]]:
    """The refined classifier, and each Φ at the start and after every iteration."""
    weight, bias = _tensor(problem.classifier.weight), _tensor(problem.classifier.bias)
    phis = aligner.phis if aligner else []
    routes = torch.from_numpy(aligner.route(problem.target)) if aligner else None
    shares = _tensor(problem.shares)
    source_batches, _ = batches(len(problem.source), seed)
    primary_batches, auxiliary_batches = batches(len(problem.target), seed + 1)
    # The paper's rate suits network features. On larger ones it would diverge.
    stable_rate = 1 / max(float(np.square(problem.source[:_BATCH]).sum(1).mean()), 1e-30)
    rate = min(settings.classifier_learning_rate, stable_rate)
    sgd = torch.optim.SGD([weight, bias], rate, _MOMENTUM)
    adam = torch.optim.Adam(phis, settings.phi_learning_rate, fused=True) if phis else None

    def step(batch: Indices, train_classifier: bool, train_phi: bool) -> None:
        for tensor in (weight, bias):
            tensor.requires_grad_(train_classifier).grad = None
        for phi in phis:
            phi.requires_grad_(train_phi).grad = None
        rows = torch.from_numpy(problem.target[batch])
        if aligner and routes is not None:
            logits = aligner.logits(rows, routes[batch], weight, bias)
        else:
            logits = rows @ weight + bias
        loss = target_loss(logits, shares, settings.entropy_weight, settings.balance_weight)
        if train_classifier:  # eq. 5; without this term and with the alignment cost, eq. 11
            labelled = next(source_batches)
            logits = torch.from_numpy(problem.source[labelled]) @ weight + bias
            loss = loss + cross_entropy(logits, torch.from_numpy(problem.labels[labelled]))
        if not loss.isfinite():
            raise SubalignError("the alignment loss is not finite; lower align's learning rates")
        loss.backward()
        if train_classifier:
            sgd.step()
        if train_phi and aligner and adam:
            aligner.add_cost_gradient()
            adam.step()

    history = [aligner.snapshot()] if aligner else []
    for _ in range(settings.iterations):
        for _ in range(settings.steps):
            step(next(primary_batches), True, method == "joint")
        for _ in range(settings.steps if method == "alternating" else 0):
            step(next(auxiliary_batches), False, True)
        history += [aligner.snapshot()] if aligner else []
    return Linear(weight.detach().numpy(), bias.detach().numpy()), history
