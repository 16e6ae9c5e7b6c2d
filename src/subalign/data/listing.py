"""What every reader returns: a domain's samples, with their names and labels as written."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from subalign.core.arrays import Indices, Matrix, Pixels


@dataclass(frozen=True)
class ImageListing:
    origin: str
    names: list[str]
    labels: list[str]  # "" where there is none
    images: list[Path] | Pixels
    # A list file's numbers, where its labels were taken from the folders that they stand for.
    codes: dict[str, str] = field(default_factory=dict)
    test: "ImageListing | None" = None

    def subset(self, keep: Indices) -> "ImageListing":
        images = self.images
        return replace(
            self,
            names=[self.names[i] for i in keep],
            labels=[self.labels[i] for i in keep],
            images=images[keep] if isinstance(images, np.ndarray) else [images[i] for i in keep],
        )


@dataclass(frozen=True)
class FeatureBlock:
    names: list[str]
    labels: list[str]
    values: Matrix


@dataclass(frozen=True)
class FeatureListing:
    origin: str
    width: int
    blocks: Callable[[], Iterator[FeatureBlock]]
    columns: list[str] = field(default_factory=list)


Listing = ImageListing | FeatureListing


@dataclass(frozen=True)
class Schema:
    """What the source fixes for every other domain, and for the saved model's input."""

    classes: list[str]
    width: int | None = None  # None for images
    columns: list[str] = field(default_factory=list)
    codes: dict[str, str] = field(default_factory=dict)
