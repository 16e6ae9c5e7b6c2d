"""The description of a network and its preprocessing, and a saved network. No torch here."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from subalign.core.arrays import Pixels
from subalign.core.storage import fingerprint, read_index
from subalign.data.images import ImageSource, decode

DIGITS = "digits"
INDEX = "tafe.json"
TAFE = "tafe"
SOURCE_ONLY = "source_only"


@dataclass(frozen=True)
class NetworkSpec:
    backbone: str  # `digits`, or a timm architecture
    variant: str  # "paper" for the plain digit network; "resized" if timm needs `img_size`
    size: int
    resize: int  # the shorter side (both, if `squash`) before the centre crop
    squash: bool
    interpolation: str
    mean: list[float]
    std: list[float]

    def pixels(self, source: ImageSource, size: int | None = None) -> Pixels:
        """An image as the network takes it: height, width and RGB."""
        image, size = decode(source), size or self.size
        shorter = min(image.size)
        resized = [
            self.resize if self.squash else self.resize * side // shorter for side in image.size
        ]
        # The crop is given to `resize` as a box, so the margins are never computed.
        margins = [round((side - size) / 2) for side in resized]
        box = tuple(
            (margin + offset) * side / scaled
            for offset in (0, size)
            for margin, side, scaled in zip(margins, image.size, resized, strict=True)
        )
        resampling = Image.Resampling[self.interpolation.upper()]
        return np.asarray(image.resize((size, size), resampling, box))  # type: ignore[arg-type]


def weights_file(folder: Path, network: str) -> Path:
    return folder / f"{network}.safetensors"


def classifier_file(folder: Path, network: str) -> Path:
    return folder / f"{network}_classifier.safetensors"


class SavedTafe:
    """The output of `train_tafe`. With precomputed features it has no `spec` and no networks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.info = read_index(folder / INDEX)
        self.spec = NetworkSpec(**self.info["spec"]) if self.info["spec"] else None
        self.networks: list[str] = self.info["networks"]

    @property
    def identity(self) -> str:
        return fingerprint(self.info)

    @property
    def was_trained(self) -> bool:
        return SOURCE_ONLY in self.networks
