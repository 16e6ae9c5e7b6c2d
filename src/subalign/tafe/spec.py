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
        sides = image.size if self.squash else [min(image.size)] * 2
        width, height = (side * size / self.resize for side in sides)
        left, top = (image.width - width) / 2, (image.height - height) / 2
        box = (left, top, image.width - left, image.height - top)
        resampling = Image.Resampling[self.interpolation.upper()]
        return np.asarray(image.resize((size, size), resampling, box))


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
