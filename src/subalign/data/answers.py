"""What identifies a target's samples: file names and labels. Only evaluation may read it."""

from dataclasses import dataclass
from pathlib import Path

from subalign.core.arrays import Indices
from subalign.core.storage import read_arrays, read_index, write_arrays, write_index


@dataclass(frozen=True)
class Answers:
    """`names` are in the order of the input; `labels` and `positions` in that of the features."""

    origin: str
    samples: str  # the identity of the stored domain that these belong to
    names: list[str]
    positions: Indices  # each sample's index in `names`
    labels: Indices  # -1 where there is none
    unknown_classes: list[str]  # coded after the source's classes
    skipped: list[str]

    def save(self, folder: Path) -> None:
        arrays = {"positions": self.positions, "labels": self.labels}
        write_arrays(folder / "answers.safetensors", arrays)
        texts = {key: value for key, value in vars(self).items() if key not in arrays}
        write_index(folder / "answers.json", texts)

    @classmethod
    def load(cls, folder: Path) -> "Answers":
        texts = read_index(folder / "answers.json")
        del texts["files"]
        texts.update(read_arrays(folder / "answers.safetensors"))
        return cls(**texts)
