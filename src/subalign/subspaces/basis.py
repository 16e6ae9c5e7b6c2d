"""One principal subspace, fitted in a single pass over the rows."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from subalign.core.arrays import Matrix, Vector
from subalign.core.rows import Rows, chunk_length, chunks

_RANK_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Basis:
    mean: Vector
    vectors: Matrix  # orthonormal columns, by falling variance
    variances: Vector

    @property
    def dim(self) -> int:
        return int(self.vectors.shape[1])

    @property
    def rank(self) -> int:
        return max(1, int((self.variances > self.variances[0] * _RANK_TOLERANCE).sum()))

    def truncated(self, dim: int) -> "Basis":
        return Basis(self.mean, self.vectors[:, :dim], self.variances[:dim])


def largest_dim(rows: Rows) -> int:
    return max(1, min(len(rows) - 1, rows.shape[1]))


def fit_basis(rows: Rows, dim: int, about: Vector | None = None) -> Basis:
    """The top `dim` directions about the mean (or `about`), or as many as the rows can span."""
    count, width = rows.shape
    dim = min(dim, largest_dim(rows))
    if count < width:
        values = np.asarray(rows[:], np.float64)
        mean = values.mean(0) if about is None else about
        vectors, singular, _ = linalg.svd(
            (values - mean).T, full_matrices=False, check_finite=False
        )
        scatter = singular**2
    else:
        mean, gram = _centred_gram(rows)
        if about is not None:
            mean, gram = about, gram + count * np.outer(mean - about, mean - about)
        scatter, vectors = linalg.eigh(gram, lower=False, driver="evd", overwrite_a=True)
        scatter, vectors = scatter[::-1], vectors[:, ::-1]
    vectors = vectors[:, :dim]
    # A direction's sign is arbitrary; fixing it makes results repeatable.
    signs = np.sign(vectors[np.abs(vectors).argmax(0), np.arange(dim)])
    variances = scatter[:dim].clip(0) / max(count - 1, 1)
    return Basis(mean, (vectors * signs).astype(np.float32), variances)


def _centred_gram(rows: Rows) -> tuple[Vector, Matrix]:
    """The mean, and the upper triangle of the scatter about it.

    Each chunk is centred on its own mean before the product, so float32 loses nothing to a mean
    far from zero; the spread of the chunk means is added back in float64.
    """
    width = rows.shape[1]
    dtype = np.float32 if len(rows) > chunk_length(width) else np.float64
    syrk = linalg.get_blas_funcs("syrk", dtype=dtype)
    gram = np.zeros((width, width), order="F")
    centres, residuals, counts = [], [], []
    for chunk in chunks(rows):
        centre = chunk[:256].mean(0, dtype=np.float64).astype(chunk.dtype)
        centred = (chunk - centre).astype(dtype, copy=False)
        gram += syrk(1.0, centred.T)
        centres.append(centre)
        residuals.append(centred.mean(0))
        counts.append(len(chunk))
    weights = np.array(counts, np.float64)
    residual = np.array(residuals, np.float64)
    means = np.array(centres, np.float64) + residual
    mean = weights @ means / len(rows)
    for sign, spread in ((1.0, means - mean), (-1.0, residual)):
        scaled = spread * np.sqrt(weights)[:, None]
        gram = linalg.blas.dsyrk(sign, scaled.T, beta=1.0, c=gram, overwrite_c=True)
    return mean, gram
