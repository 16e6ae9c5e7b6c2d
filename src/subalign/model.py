"""The adapted model: one folder of JSON and safetensors that predicts offline."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from subalign.alignment.predictor import PREDICTOR_TYPES, Adaptation, Predictor
from subalign.core.arrays import Matrix
from subalign.core.errors import SubalignError
from subalign.core.records import flatten, restore
from subalign.core.storage import (
    Arrays,
    read_arrays,
    read_index,
    read_json,
    write_arrays,
    write_index,
)
from subalign.data.listing import Schema
from subalign.settings import Settings, validate
from subalign.tafe.spec import SavedTafe

if TYPE_CHECKING:
    from subalign.prediction import Prediction

FORMAT_VERSION = 1
_PREDICTION_KEYS = (
    *("compute.device", "compute.precision"),
    *("data.label_column", "data.ignore_columns", "data.skip_unreadable"),
)
_WHERE_IT_RAN = {"device", "processes", "nodes", "rendezvous"}
_INDEX, _ARRAYS, _MEMORY, _TAFE = "model.json", "model.safetensors", "memory.safetensors", "tafe"


@dataclass(frozen=True)
class Model:
    """`targets` holds one adaptation per target, in the order in which they were added."""

    folder: Path
    schema: Schema
    targets: list[Adaptation]
    main_target: int  # the one that predictions are for unless another is named
    settings: Settings
    tafe: SavedTafe
    featurisers: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def classes(self) -> list[str]:
        return self.schema.classes

    def predictor(self, target: int | None = None, after: int | None = None) -> Predictor:
        """A target's own alignment, with the classifier as it stood once `after` was added."""
        target = self.main_target if target is None else target
        if not 0 <= target < len(self.targets):
            raise SubalignError(f"target {target}: this model has 0 to {len(self.targets) - 1}")
        own, *later = self.targets[target : None if after is None else after + 1]
        shared = [step.final.classifier for step in later if step.in_source_space]
        return (
            replace(own.final, classifier=shared[-1])
            if own.in_source_space and shared
            else own.final
        )

    def memory(self) -> Arrays:
        """The labelled and pseudo-labelled features to which a further target is aligned."""
        return read_arrays(self.folder / _MEMORY)

    def predict(
        self,
        path: str | PathLike[str],
        target: int | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> Iterator["Prediction"]:
        """Stream predictions for an image, a folder, a list, a feature file or a catalogue name."""
        from subalign.prediction import predict_path

        return predict_path(self, str(path), target, self._reading(settings))

    def predict_proba(
        self,
        samples: ArrayLike | Sequence[Any],
        target: int | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> Matrix:
        """Class probabilities for rows of features, or for images as paths or uint8 arrays."""
        from subalign.prediction import probabilities

        return probabilities(self, samples, target, self._reading(settings).compute)

    def _reading(self, overrides: Mapping[str, object] | None) -> Settings:
        for key in overrides or {}:
            if key not in _PREDICTION_KEYS:
                raise SubalignError(f"{key}: prediction takes only {', '.join(_PREDICTION_KEYS)}")
        return self.settings.updated({"data.root": ".", **(overrides or {})})


def save_model(
    folder: Path,
    schema: Schema,
    targets: list[Adaptation],
    main_target: int,
    settings: Settings,
    tafe: SavedTafe,
    memory: Arrays,
) -> None:
    arrays: Arrays = {}
    index = {
        "format_version": FORMAT_VERSION,
        "schema": asdict(schema),
        "settings": settings.model_dump(exclude={"sweep": True, "compute": _WHERE_IT_RAN}),
        "tafe": tafe.identity,
        "main_target": main_target,
        "targets": flatten(targets, arrays),
    }
    shutil.copytree(tafe.folder, folder / _TAFE, copy_function=shutil.copyfile)
    write_arrays(folder / _ARRAYS, arrays)
    write_arrays(folder / _MEMORY, memory)
    write_index(folder / _INDEX, index)


def foreign_files(folder: Path) -> list[Path]:
    """What `folder` holds that is no part of a model, and that replacing it would destroy."""
    own = {_INDEX, _ARRAYS, _MEMORY, _TAFE, ".DS_Store"} if is_model(folder) else set()
    return [path for path in folder.iterdir() if path.name not in own]


def is_model(folder: Path) -> bool:
    return (folder / _INDEX).is_file()


def load(path: str | PathLike[str]) -> Model:
    """Open a model folder, or the output folder of `subalign adapt` that holds one."""
    folder = Path(path) if is_model(Path(path)) else Path(path) / "model"
    if not is_model(folder):
        raise SubalignError(f"{path} is not a model folder: it has no {_INDEX}")
    head = read_json(folder / _INDEX)
    version = head.get("format_version") if isinstance(head, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise SubalignError(
            f"{folder} has model format {version}, and this subalign reads up to "
            f"{FORMAT_VERSION}: upgrade subalign"
        )
    index, tafe = read_index(folder / _INDEX), SavedTafe(folder / _TAFE)
    if tafe.identity != index["tafe"]:
        raise SubalignError(f"{tafe.folder} belongs to another model")
    targets = restore(index["targets"], read_arrays(folder / _ARRAYS), PREDICTOR_TYPES)
    schema, settings = Schema(**index["schema"]), validate(index["settings"])
    return Model(folder, schema, targets, index["main_target"], settings, tafe)
