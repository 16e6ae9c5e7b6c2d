"""Both domains in subspaces that separate the classes. Share estimates and self-training use it."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from subalign.alignment.predictor import Embedding, Projection
from subalign.core.arrays import Indices, Matrix, sample_indices, unit_rows
from subalign.learning.neighbours import mutual_links, nearest_rows
from subalign.subspaces.basis import fit_basis

_DIMS = (128, 256, 512)
_NEIGHBOUR_DIM = 256
_RIDGE = 0.1
_NEIGHBOURS = 8
_NEIGHBOUR_WEIGHT = 0.2
_MOST_FOR_COMPONENTS = 10_000


def class_sums(rows: Matrix, labels: Indices, class_count: int) -> Matrix:
    ones = np.ones(len(labels), rows.dtype)
    members = sparse.csr_array((ones, (labels, np.arange(len(labels)))), (class_count, len(labels)))
    return np.asarray(members @ rows)


def class_means(rows: Matrix, labels: Indices, class_count: int) -> Matrix:
    sizes = np.maximum(np.bincount(labels, minlength=class_count), 1).astype(rows.dtype)
    return class_sums(rows, labels, class_count) / sizes[:, None]


@dataclass(frozen=True)
class ClassSpace:
    embedding: Embedding
    source: Matrix
    labels: Indices
    class_count: int
    target: Matrix
    nearest: Indices  # each target row's nearest others, the closest first
    neighbours: sparse.csr_array  # averages each target row with its mutual nearest neighbours

    @classmethod
    def build(
        cls, source: Matrix, labels: Indices, class_count: int, target: Matrix
    ) -> "ClassSpace":
        picks = [
            rows[sample_indices(len(rows), _MOST_FOR_COMPONENTS, 0)] for rows in (source, target)
        ]
        basis = fit_basis(Embedding.compress(np.concatenate(picks)), max(_DIMS))
        basis = basis.truncated(basis.rank)
        embedding = Embedding(
            basis.mean.astype(np.float32), basis.vectors, np.zeros(basis.dim, "f4")
        )
        embedded = embedding(target)
        count = min(_NEIGHBOURS, max(1, len(target) // class_count))
        nearest = nearest_rows(unit_rows(embedded[:, :_NEIGHBOUR_DIM]), _NEIGHBOURS)
        graph = _averaging(mutual_links(nearest[:, :count]))
        return cls(embedding, embedding(source), labels, class_count, embedded, nearest, graph)

    def smoothed(self, target: Matrix) -> Matrix:
        return np.asarray(self.neighbours @ unit_rows(target))

    def projections(self, target: Matrix, pseudo_labels: Indices) -> list[Projection]:
        """One per dimension, from the source and any pseudo-labelled target rows.

        Keeping every vector of the class-separating eigenproblem (Wang and Breckon, 2020) amounts
        to whitening the within-class scatter, which needs only a Cholesky factor.
        """
        rows = np.concatenate([self.source, target])
        labels = np.concatenate([self.labels, pseudo_labels])
        projections = []
        for dim in sorted({min(dim, rows.shape[1]) for dim in _DIMS}):
            leading = unit_rows(rows[:, :dim])
            means = class_means(leading, labels, self.class_count)
            leading -= means[labels]
            scatter = leading.T @ leading / len(rows)
            ridge = _RIDGE * (1 + dim / len(rows)) * np.trace(scatter) / dim + 1e-6
            factor = linalg.cholesky(scatter + ridge * np.eye(dim, dtype=scatter.dtype))
            projections.append(Projection(means.mean(0), linalg.lapack.strtri(factor)[0]))
        return projections

    def source_centres(self, projection: Projection) -> Matrix:
        return unit_rows(class_means(projection(self.source), self.labels, self.class_count))


def _averaging(links: sparse.csr_array) -> sparse.csr_array:
    weights = _NEIGHBOUR_WEIGHT * links + sparse.eye_array(links.shape[0], dtype="f4")
    return sparse.csr_array(sparse.diags_array(1 / weights.sum(1)) @ weights)
