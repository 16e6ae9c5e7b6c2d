"""Training state on disk, found again only under the same settings, data and code."""

from pathlib import Path

from safetensors.torch import load_file

from subalign.core.errors import SubalignError
from subalign.core.progress import say
from subalign.core.storage import read_index, replacing_folder, write_arrays, write_index
from subalign.tafe import distributed
from subalign.tafe.learner import State

_INDEX, _TENSORS = "checkpoint.json", "state.safetensors"


def save_tensors(path: Path, state: State) -> None:
    write_arrays(path, {name: value.detach().cpu().numpy() for name, value in state.items()})


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, phase: str, state: State) -> None:
        if distributed.rank() == 0:
            with replacing_folder(self._folder / phase) as draft:
                save_tensors(draft / _TENSORS, state)
                write_index(draft / _INDEX, {})

    def load(self, phase: str) -> State | None:
        return distributed.from_first(self._read(phase) if distributed.rank() == 0 else None)

    def _read(self, phase: str) -> State | None:
        folder = self._folder / phase
        if not folder.exists():
            return None
        try:
            read_index(folder / _INDEX)
        except (SubalignError, FileNotFoundError) as error:
            say(f"not resuming: {error}")
            return None
        return load_file(folder / _TENSORS)
