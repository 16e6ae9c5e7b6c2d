"""Many runs of the pipeline's steps, each step done once for the inputs that it depends on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from subalign.alignment.step import align
from subalign.benchmark.distortions import distort
from subalign.benchmark.oracle import oracle_accuracy
from subalign.core.domains import INDEX, stored_identity
from subalign.core.storage import fingerprint, read_json, write_json
from subalign.core.workspace import Workspace
from subalign.data.readers import open_domain
from subalign.data.step import download
from subalign.evaluation.step import score
from subalign.settings import Settings
from subalign.subspaces.step import fit_subspaces
from subalign.tafe.provenance import TRAINING_CODE, code_version
from subalign.tafe.spec import SavedTafe
from subalign.tafe.step import extract_features, train_tafe

_PACKAGES = ("core", "data", "learning", "tafe", "subspaces", "alignment", "evaluation")
_PIPELINE_CODE = (*(f"{name}/*.py" for name in _PACKAGES), "model.py", "benchmark/oracle.py")


def data_key(settings: Settings, distortion: str | None) -> str:
    draws = distortion or settings.data.target_fraction < 1
    data = settings.data.model_dump(exclude={"class_shares"})
    return fingerprint(data, distortion, settings.seed if draws else None)


class Runner:
    """Results and trained networks stay in `folder`, so an interrupted suite resumes."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder, self._workspace = folder, Workspace(scratch)
        self._workspace.checkpoints = folder / "checkpoints"
        self._code, self._training_code = code_version(_PIPELINE_CODE), code_version(TRAINING_CODE)
        self._latest: dict[str, str] = {}

    def metrics(self, settings: Settings, distortion: str | None, oracle: bool) -> dict[str, Any]:
        workspace = self._workspace
        self._once(
            "download", data_key(settings, distortion), lambda: self._download(settings, distortion)
        )
        indexes = sorted(workspace.prepared.root.rglob(INDEX))
        samples = [stored_identity(index.parent) for index in indexes]
        answers = [
            read_json(path)["checksum"] for path in sorted(workspace.answers.rglob("*.json"))
        ]
        key = fingerprint(samples, answers, settings.model_dump(), oracle, self._code)
        stored = self._folder / "runs" / f"{key}.json"
        if not stored.exists():
            features = fingerprint(samples, self._train(settings), settings.compute.model_dump())
            self._once("features", features, lambda: extract_features(workspace, settings))
            if oracle:
                write_json(stored, {"accuracy": oracle_accuracy(workspace, settings)})
            else:
                fitted = fingerprint(
                    features, settings.model_dump(include={"seed", "recipe", "subspace"})
                )
                self._once("subspaces", fitted, lambda: fit_subspaces(workspace, settings))
                align(workspace, settings)
                write_json(stored, score(workspace))
        return dict(read_json(stored))

    def _once(self, step: str, key: str, run: Callable[[], None]) -> None:
        if self._latest.get(step) != key:
            run()
            self._latest[step] = key

    def _download(self, settings: Settings, distortion: str | None) -> None:
        if distortion is None:
            return download(self._workspace, settings)
        data = settings.data
        source, target = (open_domain(name, data, None) for name in (data.source, data.target))
        source, target = distort(distortion, source, target, settings.seed)
        return download(self._workspace, settings, lambda _, schema: target if schema else source)

    def _train(self, settings: Settings) -> str:
        workspace = self._workspace
        key = fingerprint(
            [stored_identity(f) for f in (workspace.prepared.source, workspace.prepared.target())],
            settings.model_dump(include={"seed", "recipe", "tafe", "compute"}),
            [settings.estimates_shares, self._training_code],
        )
        kept = self._folder / "networks" / key
        workspace.tafe = kept if kept.exists() else workspace.root / "tafe"
        if not kept.exists():
            self._once("tafe", key, lambda: train_tafe(workspace, settings))
            if SavedTafe(workspace.tafe).was_trained:
                kept.parent.mkdir(parents=True, exist_ok=True)
                workspace.tafe = workspace.tafe.rename(kept)
        return SavedTafe(workspace.tafe).identity
