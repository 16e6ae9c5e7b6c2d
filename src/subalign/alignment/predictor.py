"""From features to class scores. The same code runs on NumPy, and on torch for ONNX export."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from subalign.core.arrays import Matrix, Vector, reconstruction_error, softmax, unit_rows
from subalign.core.rows import Rows

_ROWS_AT_ONCE = 1024
_SAMPLES_AT_ONCE = 2048


@dataclass(frozen=True)
class Piece:
    """An affine map that passes through a subspace."""

    mean: Vector
    basis: Matrix
    transform: Matrix
    offset: Vector

    def __call__(self, rows: Any) -> Any:
        return (rows - self.mean) @ self.basis @ self.transform + self.offset


@dataclass(frozen=True)
class Mapping:
    """Each row goes through the piece whose subspace is nearest. No pieces: the identity."""

    pieces: list[Piece] = field(default_factory=list)

    def __call__(self, rows: Any, xp: Any = np) -> Any:
        if len(self.pieces) < 2:
            return self.pieces[0](rows) if self.pieces else rows
        errors = [reconstruction_error(rows, piece.mean, piece.basis) for piece in self.pieces]
        nearest = xp.stack(errors, 1).argmin(1)[:, None]
        return sum(xp.where(nearest == i, piece(rows), 0.0) for i, piece in enumerate(self.pieces))


@dataclass(frozen=True)
class Linear:
    weight: Matrix
    bias: Vector

    def __call__(self, rows: Any, xp: Any = np) -> Any:
        return rows @ self.weight + self.bias


@dataclass(frozen=True)
class NearestNeighbor:
    """Scores each class by the squared distance to its nearest sample."""

    mean: Vector
    samples: Matrix  # less `mean`, and sorted by class
    bounds: list[int]
    temperature: float
    cosine: bool

    def __call__(self, rows: Any, xp: Any = np) -> Any:
        rows = unit_rows(rows - self.mean) if self.cosine else rows - self.mean
        best = []
        for start, stop in pairwise(self.bounds):
            edges = [*range(start, stop, _SAMPLES_AT_ONCE), stop]
            blocks = (self.samples[first:last] for first, last in pairwise(edges))
            closest = [xp.amax(2 * rows @ block.T - (block**2).sum(1), 1) for block in blocks]
            best.append(xp.amax(xp.stack(closest), 0))
        return xp.stack(best, 1) / self.temperature


@dataclass(frozen=True)
class Embedding:
    """Signed square roots at unit length, in the two domains' joint principal components."""

    mean: Vector
    components: Matrix
    shift: Vector

    def __call__(self, rows: Any, xp: Any = np) -> Any:
        return (self.compress(rows, xp) - self.mean) @ self.components + self.shift

    @staticmethod
    def compress(rows: Any, xp: Any = np) -> Any:
        return unit_rows(xp.sign(rows) * xp.sqrt(xp.abs(rows)))


@dataclass(frozen=True)
class Projection:
    """The leading components, with the spread within classes whitened, at unit length."""

    mean: Vector
    whitening: Matrix

    def __call__(self, embedded: Any) -> Any:
        return unit_rows((unit_rows(embedded[:, : len(self.mean)]) - self.mean) @ self.whitening)


@dataclass(frozen=True)
class SelfTrained:
    """Similarity to each class's centre, summed over an ensemble of learned subspaces."""

    embedding: Embedding
    projections: list[Projection]
    centres: list[Matrix]
    bias: Vector
    classifier_weight: float = 0  # of the classifier's scores, which are added to these

    def weighted(self, own: float, classifier: float) -> "SelfTrained":
        centres, bias = [own * centre for centre in self.centres], own * self.bias
        return replace(self, centres=centres, bias=bias, classifier_weight=classifier)

    def __call__(self, rows: Any, xp: Any = np) -> Any:
        embedded = self.embedding(rows, xp)
        pairs = zip(self.projections, self.centres, strict=True)
        return sum(project(embedded) @ centres.T for project, centres in pairs) + self.bias


@dataclass(frozen=True)
class Predictor:
    classifier: Linear | NearestNeighbor
    mapping: Mapping = field(default_factory=Mapping)
    self_trained: SelfTrained | None = None
    source_only_network: bool = False  # takes that network's features in place of the TAFE's

    def logits(self, rows: Any, xp: Any = np) -> Any:
        logits = self.classifier(self.mapping(rows, xp), xp)
        if self.self_trained:
            return self.self_trained(rows, xp) + self.self_trained.classifier_weight * logits
        return logits

    def for_source(self, mapping: Mapping) -> "Predictor":
        head = self.self_trained
        if head:
            head = replace(head, embedding=replace(head.embedding, shift=head.embedding.shift * 0))
        return replace(self, mapping=mapping, self_trained=head)

    def probabilities(self, rows: Rows) -> Matrix:
        return np.concatenate(list(self.probability_blocks(rows)))

    def probability_blocks(self, rows: Rows) -> Iterator[Matrix]:
        # In float64, so that a row's answer does not depend on how many rows come with it.
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            yield softmax(self.logits(rows[start : start + _ROWS_AT_ONCE].astype(np.float64)))


@dataclass(frozen=True)
class Adaptation:
    """One target's model, beside those that it is compared with."""

    final: Predictor
    source_mapping: Mapping  # takes the place of the final model's mapping for source rows
    aligned: Predictor  # before self-training and the guard
    unaligned: Predictor
    source_only: Predictor
    in_source_space: bool  # so a later step's classifier can take the place of this one's
    record: dict[str, Any]


PREDICTOR_TYPES = (
    *(Adaptation, Predictor, Mapping, Piece, Linear, NearestNeighbor),
    *(SelfTrained, Embedding, Projection),
)
