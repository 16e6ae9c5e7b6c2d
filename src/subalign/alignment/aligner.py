"""Eq. 10 of the deep paper under a linear classifier, and its derivatives.

Z Wt Φ Wsᵀ W is multiplied from the right, so no product is wider than the number of classes.
"""

from typing import NamedTuple

import numpy as np

from subalign.alignment.closed_form import closed_form_alignment
from subalign.alignment.predictor import Mapping, Piece
from subalign.core.arrays import Indices, Matrix, Vector
from subalign.subspaces.candidates import SubspacePair
from subalign.subspaces.union import nearest_subspace


class Group(NamedTuple):
    """The rows of a batch that belong to one target subspace."""

    places: Indices | slice
    rows: Matrix


class Pull(NamedTuple):
    """A loss's derivative, for one target subspace."""

    by_transform: Matrix  # Φ Wsᵀ W
    by_offset: Vector


class Aligner:
    """One Φ per matched pair, acting about the target subspace's mean.

    `shift` moves the target's mean to where the source would have it.
    """

    def __init__(self, pair: SubspacePair, to_source: Matrix, shift: Vector) -> None:
        sources, self._targets = pair.source.bases, pair.target.bases
        self._shift = shift
        self._links = [(int(s), int(t), float(to_source[s, t])) for s, t in np.argwhere(to_source)]
        self._ws = [np.ascontiguousarray(basis.vectors) for basis in sources]
        self._wt = [np.ascontiguousarray(basis.vectors) for basis in self._targets]
        self._means = np.array([basis.mean for basis in self._targets], np.float32)
        self._moved_means = (self._means + shift).astype(np.float32)
        self._starts = [
            closed_form_alignment(sources[s], self._targets[t]) for s, t, _ in self._links
        ]
        self.phis = [start.copy() for start in self._starts]

    def route(self, rows: Matrix) -> Indices:
        single = len(self._targets) == 1
        return np.zeros(len(rows), int) if single else nearest_subspace(rows, self._targets)

    def grouped(self, rows: Matrix, routes: Indices) -> list[Group]:
        if len(self._targets) == 1:
            return [Group(slice(None), rows)]
        places = [np.flatnonzero(routes == t) for t in range(len(self._targets))]
        return [Group(own, rows[own]) for own in places]

    def in_source_bases(self, weight: Matrix) -> list[Matrix]:
        """Wsᵀ W, which does not change while only Φ is trained."""
        return [ws.T @ weight for ws in self._ws]

    def logits(self, groups: list[Group], weight: Matrix, reduced: list[Matrix]) -> Matrix:
        logits = np.empty((sum(len(group.rows) for group in groups), weight.shape[1]), np.float32)
        for t, (places, rows) in enumerate(groups):
            folded = self._wt[t] @ self._transform(t, reduced)
            offset = self._moved_means[t] @ weight - self._means[t] @ folded
            logits[places] = rows @ folded + offset
        return logits

    def pulls(self, groups: list[Group], by_logit: Matrix) -> list[Pull]:
        pulls = []
        for (places, rows), mean, wt in zip(groups, self._means, self._wt, strict=True):
            by_offset = by_logit[places].sum(0)
            by_folded = rows.T @ by_logit[places] - np.outer(mean, by_offset)
            pulls.append(Pull(wt.T @ by_folded, by_offset))
        return pulls

    def weight_gradient(self, pulls: list[Pull]) -> Matrix:
        gradient = self._moved_means.T @ np.array([pull.by_offset for pull in pulls])
        for (s, t, share), phi in zip(self._links, self.phis, strict=True):
            gradient += self._ws[s] @ (share * (phi.T @ pulls[t].by_transform))
        return np.asarray(gradient)

    def phi_gradients(self, pulls: list[Pull], reduced: list[Matrix]) -> list[Matrix]:
        """With that of ‖Wt Φ − Ws‖² (eq. 6): it is ‖Φ − Φ*‖² plus a constant."""
        gradients: list[Matrix] = []
        for (s, t, share), phi, start in zip(self._links, self.phis, self._starts, strict=True):
            gradient = phi - start
            gradient *= 2
            gradient += (share * pulls[t].by_transform) @ reduced[s].T
            gradients.append(gradient)
        return gradients

    def _transform(self, target: int, then: list[Matrix]) -> Matrix:
        first, *rest = (
            share * (phi @ then[s])
            for (s, t, share), phi in zip(self._links, self.phis, strict=True)
            if t == target
        )
        return np.asarray(sum(rest, first))

    def mapping(self) -> Mapping:
        back = [ws.T for ws in self._ws]
        return Mapping(
            [
                Piece(b.mean, b.vectors, self._transform(t, back), b.mean + self._shift)
                for t, b in enumerate(self._targets)
            ]
        )

    def snapshot(self) -> list[Matrix]:
        return [phi.copy() for phi in self.phis]
