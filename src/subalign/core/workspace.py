"""Where each step keeps its outputs. dvc.yaml names the same paths."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("SUBALIGN_CACHE") or user_cache_path("subalign")).expanduser()


def catalogue_folder() -> Path:
    return Path(os.environ.get("SUBALIGN_DATA") or cache_folder() / "data").expanduser()


@dataclass(frozen=True)
class Domains:
    """One folder per domain. Target 0 is `data.target`; the rest are `data.later_targets`."""

    root: Path

    @property
    def source(self) -> Path:
        return self.root / "source"

    @property
    def later(self) -> Path:
        return self.root / "later"

    def target(self, number: int = 0) -> Path:
        return self.later / str(number) if number else self.root / "target"

    def target_numbers(self) -> list[int]:
        later = sorted(int(folder.name) for folder in self.later.glob("[0-9]*"))
        return [0, *later] if self.target().is_dir() else later

    def scored(self, number: int = 0) -> Path:
        """The official test split if the target has one, else the adapted-to samples."""
        test = self.target(number) / "test"
        return test if test.is_dir() else self.target(number)


class Workspace:
    def __init__(self, root: Path, watched_by_dvc: bool = False) -> None:
        self.root = root
        self.watched_by_dvc = watched_by_dvc
        self.prepared = Domains(root / "data/prepared")
        self.answers = root / "data/answers"
        self.tafe = root / "models/tafe"
        self.features = Domains(root / "data/features")
        self.subspaces = root / "models/subspaces"
        self.model = root / "models/adapted"
        self.metrics = root / "metrics/metrics.json"
        self.sizes = root / "metrics/sizes.json"
        self.predictions = root / "predictions.csv"
        self.report = root / "report.html"
        self.results = root / "results"
        self.plots = root / "plots"
        self.checkpoints = root / ".checkpoints"
