"""Fitting the nearest-neighbour classifier, a chunk of the source at a time."""

import numpy as np

from subalign.alignment.predictor import Mapping, NearestNeighbor
from subalign.core.arrays import Indices, Matrix, sample_indices, stratified_indices, unit_rows
from subalign.core.progress import say
from subalign.core.rows import Rows, RowSubset, chunks
from subalign.settings import AlignSettings

_MOST_VALUES = 2**27  # the model holds its samples: 512 MB
_TEMPERATURE_PROBES = 500
_ROWS_AT_ONCE = 8192


def fit_nearest_neighbor(
    source: Rows, labels: Indices, settings: AlignSettings, mapping: Mapping | None = None
) -> NearestNeighbor:
    mapping = mapping or Mapping()
    width = mapping(source[:1]).shape[1]
    kept = stratified_indices(labels, _MOST_VALUES // width, 0)
    if len(kept) < len(labels):
        say(f"nearest neighbour keeps {len(kept):,} of the {len(labels):,} source rows")
    places = np.argsort(np.argsort(labels[kept], kind="stable"))
    samples, done = np.empty((len(kept), width), np.float32), 0
    for chunk in chunks(RowSubset(source, kept)):
        samples[places[done : done + len(chunk)]] = mapping(chunk)
        done += len(chunk)
    mean = samples.mean(0, dtype=np.float64)
    cosine = settings.neighbor_metric == "cosine"
    for block in chunks(samples):
        block[:] = unit_rows(block - mean) if cosine else block - mean
    bounds = [0, *np.cumsum(np.bincount(labels[kept])).tolist()]
    return NearestNeighbor(mean, samples, bounds, _temperature(samples), cosine)


def _temperature(samples: Matrix) -> float:
    """A quarter of the usual squared distance between source neighbours."""
    probes = sample_indices(len(samples), _TEMPERATURE_PROBES, 0)
    lengths, nearest = np.einsum("ij,ij->i", samples, samples), np.full(len(probes), np.inf)
    doubled, numbers = 2 * samples[probes], np.arange(len(samples))
    for start in range(0, len(samples), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        squared = lengths[probes, None] - doubled @ samples[block].T + lengths[block]
        squared[probes[:, None] == numbers[block]] = np.inf
        nearest = np.minimum(nearest, squared.min(1))
    return max(float(np.median(nearest)) / 4, float(lengths.mean()) * 1e-3, 1e-30)
