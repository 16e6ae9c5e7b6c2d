"""A domain as one step hands it to the next: samples in an order that comes from their content."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from subalign.core.arrays import Indices, Mask
from subalign.core.rows import RowFile
from subalign.core.storage import fingerprint, read_arrays, read_index, read_json

INDEX = "domain.json"
TABLE = "samples.safetensors"
FEATURES = "features.npy"
SOURCE_ONLY_FEATURES = "source_only.npy"
IMAGES = "images.bin"


def stored_identity(folder: Path) -> str:
    """`StoredDomain.identity`, without the cost of checking the files."""
    return str(read_json(folder / INDEX)["checksum"])


class StoredDomain:
    """Opening one checks its files. Only a source has labels; no domain has file names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.info: dict[str, Any] = read_index(folder / INDEX)

    def __len__(self) -> int:
        return int(self.info["count"])

    @property
    def identity(self) -> str:
        return fingerprint(self.info)

    @property
    def holds_images(self) -> bool:
        return IMAGES in self.info["files"]

    @cached_property
    def table(self) -> dict[str, Any]:
        return read_arrays(self.folder / TABLE)

    @property
    def labels(self) -> Indices:
        return np.asarray(self.table["labels"])

    @property
    def held_out(self) -> Mask:
        return np.asarray(self.table["held_out"])

    @property
    def features(self) -> RowFile:
        return RowFile(self.folder / FEATURES)

    def features_of(self, source_only_network: bool) -> RowFile:
        return RowFile(self.folder / (SOURCE_ONLY_FEATURES if source_only_network else FEATURES))

    def images(self, indices: Sequence[int]) -> list[bytes | np.ndarray]:
        """Each image as the bytes of its file, or as pixels if it never was a file."""
        offsets, shape = self.table["offsets"], self.info["pixel_shape"]
        images: list[bytes | np.ndarray] = []
        with (self.folder / IMAGES).open("rb", buffering=0) as file:
            for i in indices:
                file.seek(offsets[i])
                content = file.read(offsets[i + 1] - offsets[i])
                images.append(np.frombuffer(content, np.uint8).reshape(shape) if shape else content)
        return images
