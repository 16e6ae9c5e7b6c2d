"""The fit_subspaces step."""

from pathlib import Path

from subalign.core.domains import StoredDomain
from subalign.core.errors import SubalignError
from subalign.core.records import flatten, restore
from subalign.core.storage import (
    Arrays,
    read_arrays,
    read_index,
    replacing_folder,
    write_arrays,
    write_index,
)
from subalign.core.workspace import Workspace
from subalign.settings import Settings
from subalign.subspaces.basis import Basis
from subalign.subspaces.candidates import SubspacePair, fit_candidates
from subalign.subspaces.union import Union

_INDEX, _ARRAYS = "subspaces.json", "subspaces.safetensors"


def fit_subspaces(workspace: Workspace, settings: Settings) -> None:
    source = StoredDomain(workspace.features.source)
    target = StoredDomain(workspace.features.target())
    class_count = len(source.info["schema"]["classes"])
    pairs = fit_candidates(source.features, target.features, class_count, settings)
    arrays: Arrays = {}
    index = {"fitted_to": [source.identity, target.identity], "pairs": flatten(pairs, arrays)}
    with replacing_folder(workspace.subspaces) as folder:
        write_arrays(folder / _ARRAYS, arrays)
        write_index(folder / _INDEX, index)


def load_candidates(folder: Path, source: StoredDomain, target: StoredDomain) -> list[SubspacePair]:
    index = read_index(folder / _INDEX)
    if index["fitted_to"] != [source.identity, target.identity]:
        raise SubalignError(f"{folder} was fitted to other features: run fit_subspaces again")
    pairs: list[SubspacePair] = restore(
        index["pairs"], read_arrays(folder / _ARRAYS), [SubspacePair, Union, Basis]
    )
    return pairs
