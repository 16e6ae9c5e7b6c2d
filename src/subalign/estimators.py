"""scikit-learn estimators on features. They take `sample_domain` as skada does."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from subalign.alignment.closed_form import Mappings, subspace_alignment
from subalign.alignment.scores import ClusterAgreement
from subalign.alignment.selection import adapt_target, best_alignment
from subalign.alignment.task import Task
from subalign.core.arrays import Mask, Matrix, sample_indices, stratified_indices
from subalign.core.errors import SubalignError
from subalign.core.rows import RowPair, RowSubset, sample_size
from subalign.data.step import held_out
from subalign.settings import Settings
from subalign.subspaces.candidates import SubspacePair, fit_candidates
from subalign.subspaces.matching import match

Auto = Literal["auto"]
_ROUTED = {"sample_domain": True}


class _Adapter(BaseEstimator):  # type: ignore[misc]
    def _checked(self, X: ArrayLike, reset: bool) -> Matrix:
        if not reset:
            check_is_fitted(self)
        rows: Matrix = validate_data(self, X, reset=reset, dtype=[np.float32, np.float64])
        return rows

    def _sides(
        self, X: ArrayLike, y: ArrayLike | None, sample_domain: ArrayLike | None
    ) -> tuple[RowSubset, RowSubset, NDArray[Any] | None]:
        """The source, the target, and the source's labels. The target's are never looked at."""
        rows = self._checked(X, reset=True)
        if y is not None and np.shape(y) != (len(rows),):
            raise SubalignError(f"y must hold one label for each of the {len(rows)} rows")
        is_source = _source_rows(_domains(y, sample_domain), len(rows))
        if is_source.all() or not is_source.any():
            raise SubalignError(
                "sample_domain must mark source rows (positive) and target rows (negative)"
            )
        labels = None if y is None else np.asarray(y)[is_source]
        return _side(rows, is_source), _side(rows, ~is_source), labels


def _side(rows: Matrix, mask: Mask) -> RowSubset:
    return RowSubset(rows, np.flatnonzero(mask))


def _domains(y: ArrayLike | None, sample_domain: ArrayLike | None) -> ArrayLike | None:
    """Without `sample_domain`, a label of -1 marks a target row, as in skada."""
    if sample_domain is None and y is not None:
        return np.where(np.asarray(y, object) == -1, -1, 1)
    return sample_domain


def _source_rows(sample_domain: ArrayLike | None, count: int) -> Mask:
    if sample_domain is None:
        return np.zeros(count, bool)
    domains = np.asarray(sample_domain)
    if domains.shape not in ((), (count,)):
        raise SubalignError(f"sample_domain must hold one number for each of the {count} rows")
    return np.broadcast_to(domains >= 0, count)


def _task(source: RowSubset, target: RowSubset, labels: NDArray[Any], settings: Settings) -> Task:
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise SubalignError("the source needs at least two classes")
    most = sample_size(source.shape[1])
    kept = stratified_indices(codes, most, settings.seed)
    target_rows = target[sample_indices(len(target), most, settings.seed)].astype(np.float32)
    source_rows = source[kept].astype(np.float32)
    return Task(
        source_rows,
        codes[kept],
        held_out(codes[kept]),
        len(classes),
        target_rows,
        settings,
        drawn_from=RowPair(source, codes, target),
    )


def _plain(value: object) -> object:
    """Parameter grids hold NumPy numbers, and skada's default is None."""
    return "auto" if value is None else value.item() if isinstance(value, np.generic) else value


def _settings(values: dict[str, object]) -> Settings:
    return Settings().updated({key: _plain(value) for key, value in values.items()})


class SubspaceAlignment(TransformerMixin, _Adapter):  # type: ignore[misc]
    """Source and target rows in the target's principal coordinates (Fernando et al., 2013).

    `n_components="auto"` takes 45, the multi-subspace paper's value, or the rank if that is less.
    """

    __metadata_request__fit: ClassVar = _ROUTED
    __metadata_request__transform: ClassVar = _ROUTED

    def __init__(self, n_components: int | Auto | None = "auto") -> None:
        self.n_components = n_components

    def _keys(self) -> dict[str, object]:
        return {}

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_domain: ArrayLike | None = None
    ) -> Self:
        method = {"recipe": "paper", "align.method": "sa", "align.classifier": "nearest_neighbor"}
        settings = _settings({**method, "subspace.dim": self.n_components, **self._keys()})
        source, target, labels = self._sides(X, y, sample_domain)
        pairs = fit_candidates(source, target, 0, settings)
        pair: SubspacePair = pairs[0]
        if settings.subspace.kind == "multi" and len(pairs) > 1 and labels is not None:
            task = _task(source, target, labels, settings)
            best, _ = best_alignment(task, pairs, ClusterAgreement(task))
            pair = best.pair if best else pair
        matching = match(pair.source, pair.target, settings.matching)
        self.n_components_ = pair.dim
        self.mappings_: Mappings = subspace_alignment(pair, matching, match_spread=False)
        return self

    def transform(self, X: ArrayLike, sample_domain: ArrayLike | None = None) -> Matrix:
        rows = self._checked(X, reset=False)
        is_source = _source_rows(sample_domain, len(rows))
        for_source, for_target = self.mappings_
        mapped = np.empty((len(rows), for_target.pieces[0].transform.shape[1]), rows.dtype)
        mapped[is_source], mapped[~is_source] = (
            for_source(rows[is_source]),
            for_target(rows[~is_source]),
        )
        return mapped

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_domain: ArrayLike | None = None
    ) -> Matrix:
        return self.fit(X, y, sample_domain).transform(X, _domains(y, sample_domain))


class MultiSubspaceAlignment(SubspaceAlignment):
    """Each domain as a union of subspaces, aligned pair by pair (the multi-subspace paper).

    A tolerance of "auto" is chosen by a label-free score, which needs the source's labels.
    """

    def __init__(
        self,
        n_components: int | Auto | None = "auto",
        source_tolerance: float | Auto = "auto",
        target_tolerance: float | Auto = "auto",
        matching: Literal["greedy", "transport"] = "greedy",
    ) -> None:
        self.n_components = n_components
        self.source_tolerance = source_tolerance
        self.target_tolerance = target_tolerance
        self.matching = matching

    def _keys(self) -> dict[str, object]:
        return {
            "subspace.kind": "multi",
            "subspace.source_tolerance": self.source_tolerance,
            "subspace.target_tolerance": self.target_tolerance,
            "align.matching": self.matching,
        }


class AdaptiveClassifier(ClassifierMixin, _Adapter):  # type: ignore[misc]
    """The default method: alignment, self-training, and a guard that falls back to source-only.

    `settings` takes further keys of params.yaml, such as `{"subspace.kind": "multi"}`.
    """

    __metadata_request__fit: ClassVar = _ROUTED
    __metadata_request__predict: ClassVar = _ROUTED
    __metadata_request__predict_proba: ClassVar = _ROUTED
    __metadata_request__score: ClassVar = _ROUTED

    def __init__(
        self,
        n_components: int | Auto | None = "auto",
        settings: dict[str, object] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        own = {"subspace.dim": self.n_components, "seed": self.random_state or 0}
        settings = _settings({**own, **(self.settings or {})})
        source, target, labels = self._sides(X, y, sample_domain)
        if labels is None:
            raise SubalignError("y must hold the source's labels")
        task = _task(source, target, labels, settings)
        self.classes_ = np.unique(labels)
        self.adaptation_ = adapt_target(
            task, fit_candidates(source, target, task.class_count, settings)
        )
        self.class_shares_ = np.array(self.adaptation_.record["shares"])
        return self

    def predict_proba(self, X: ArrayLike, sample_domain: ArrayLike | None = None) -> Matrix:
        rows = self._checked(X, reset=False)
        is_source, final = _source_rows(sample_domain, len(rows)), self.adaptation_.final
        result = np.empty((len(rows), len(self.classes_)))
        for_source = final.for_source(self.adaptation_.source_mapping)
        for mask, predictor in ((is_source, for_source), (~is_source, final)):
            if mask.any():
                result[mask] = predictor.probabilities(_side(rows, mask))
        return result

    def predict(self, X: ArrayLike, sample_domain: ArrayLike | None = None) -> NDArray[Any]:
        best = self.predict_proba(X, sample_domain).argmax(1)
        return np.asarray(self.classes_[best])

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        sample_domain: ArrayLike | None = None,
    ) -> float:
        correct = self.predict(X, sample_domain) == np.asarray(y)
        return float(
            np.average(
                correct, weights=None if sample_weight is None else np.asarray(sample_weight)
            )
        )
