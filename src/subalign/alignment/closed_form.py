"""Alignments that need no iteration. Each returns the source's mapping and the target's."""

import numpy as np

from subalign.alignment.predictor import Mapping, Piece
from subalign.core.arrays import Matrix
from subalign.subspaces.basis import Basis
from subalign.subspaces.candidates import SubspacePair
from subalign.subspaces.matching import Matching

Mappings = tuple[Mapping, Mapping]


def closed_form_alignment(source: Basis, target: Basis) -> Matrix:
    """The Φ that minimises ‖Wt Φ − Ws‖ (Thopalli et al., eq. 7)."""
    return target.vectors.T @ source.vectors


def subspace_alignment(pair: SubspacePair, matching: Matching, match_spread: bool) -> Mappings:
    """SA (Fernando et al., 2013) for each matched pair (multi-subspace paper, eqs. 2 and 3).

    With `match_spread` it is SDA (Sun and Saenko, 2015). One pair gives coordinates in the target
    subspace. Coordinates in different subspaces cannot be compared, so several pairs give points
    in the feature space.
    """
    sources, targets = pair.source.bases, pair.target.bases
    single = len(sources) == len(targets) == 1
    outputs = [np.eye(t.dim, dtype=np.float32) if single else t.vectors.T for t in targets]

    def to_target(source: Basis, target: Basis) -> Matrix:
        transform = closed_form_alignment(source, target).T
        return transform * _spread_ratio(source, target) if match_spread else transform

    def piece(basis: Basis, transform: Matrix) -> Piece:
        return Piece(basis.mean, basis.vectors, transform, np.zeros(transform.shape[1], "f4"))

    source_pieces = []
    for source, weights in zip(sources, matching.to_target, strict=True):
        parts = [
            w * to_target(source, t) @ o
            for w, t, o in zip(weights, targets, outputs, strict=True)
            if w
        ]
        source_pieces.append(piece(source, np.sum(parts, 0)))
    target_pieces = [piece(t, o) for t, o in zip(targets, outputs, strict=True)]
    return Mapping(source_pieces), Mapping(target_pieces)


def _spread_ratio(source: Basis, target: Basis) -> Matrix:
    """Es^(−1/2) Et^(1/2), as a row."""
    floor = source.variances[0] * 1e-9 + 1e-30
    spread = np.maximum(np.resize(source.variances, target.dim), floor)
    return np.asarray(np.sqrt(target.variances / spread))


def geodesic_flow(source: Basis, target: Basis) -> Mappings:
    """GFK (Gong et al., 2012): inner products averaged over the geodesic between the subspaces."""
    ps, pt = source.vectors.astype(np.float64), target.vectors.astype(np.float64)
    left, cosines, right = np.linalg.svd(ps.T @ pt)
    start = ps @ left
    away = pt @ right.T - start * cosines
    sines = np.linalg.norm(away, axis=0)
    angles = np.arctan2(sines, cosines)
    # The geodesic is start·cos(tθ) + away·sin(tθ); these are the integrals of their products.
    cos_cos = np.diag(1 + np.sinc(2 * angles / np.pi)) / 2
    cos_sin = np.diag(np.sin(angles) * np.sinc(angles / np.pi)) / 2
    weights, axes = np.linalg.eigh(
        np.block([[cos_cos, cos_sin], [cos_sin, np.eye(len(angles)) - cos_cos]])
    )
    frame = np.hstack([start, away / np.maximum(sines, 1e-12)])
    root, zero = axes * np.sqrt(weights.clip(0)), np.zeros(len(weights))
    return (
        Mapping([Piece(source.mean, frame, root, zero)]),
        Mapping([Piece(target.mean, frame, root, zero)]),
    )


def coral(source: Matrix, target: Matrix) -> Mappings:
    """CORAL (Sun et al., 2016): whiten the source, then give it the target's covariance."""
    piece = Piece(
        source.mean(0),
        _covariance_power(source, -0.5),
        _covariance_power(target, 0.5),
        target.mean(0),
    )
    return Mapping([piece]), Mapping()


def _covariance_power(rows: Matrix, power: float) -> Matrix:
    from sklearn.covariance import ledoit_wolf

    if len(rows) < 2:
        return np.eye(rows.shape[1])
    values, axes = np.linalg.eigh(ledoit_wolf(rows.astype(np.float64))[0])
    return np.asarray(axes * np.maximum(values, values[-1] * 1e-9 + 1e-30) ** power @ axes.T)
