"""The defaults on Fashion-MNIST and MNIST, each under shifts that the catalogue does not have.

Usage: other_sets.py FASHION_FOLDER development|held-out
The folder holds Fashion-MNIST's train-images-idx3-ubyte.gz and train-labels-idx1-ubyte.gz.
"""

import gzip
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_sample_images

from measure import scratch
from subalign.alignment.guard import Guard
from subalign.alignment.step import align
from subalign.core.workspace import Workspace
from subalign.data.catalogue import open_catalogue
from subalign.data.step import download
from subalign.evaluation.step import score
from subalign.settings import Settings
from subalign.subspaces.step import fit_subspaces
from subalign.tafe import objective
from subalign.tafe.step import extract_features, train_tafe

SOURCE, TARGET = slice(40_000, 44_000), slice(50_000, 52_000)
FROZEN = {"tafe.backbone": "resnet18.a1_in1k", "tafe.finetune": False}
PHOTOGRAPHS = load_sample_images().images
RNG = np.random.default_rng(0)


def piece_of_photograph():
    photograph = PHOTOGRAPHS[RNG.integers(len(PHOTOGRAPHS))]
    top, left = RNG.integers(np.array(photograph.shape[:2]) - 56)
    return photograph[top : top + 56 : 2, left : left + 56 : 2]


def speckled(image):
    return np.where(RNG.random(image.shape) < 0.1, 255 * RNG.integers(2, size=image.shape), image)


SHIFTS = {
    "development": {
        "no shift": lambda image: image,
        "rotated": lambda image: ndimage.rotate(image, 30, reshape=False, order=1),
        "inverted": lambda image: 255 - image,
        "blended with photographs": lambda image: np.abs(piece_of_photograph() - image[..., None]),
    },
    "held-out": {
        "speckled": speckled,
        "striped": lambda image: np.where(np.arange(28)[:, None] % 4 == 0, 128, image),
        "coarse": lambda image: ndimage.zoom(ndimage.uniform_filter(image, 3), 10 / 28, order=1),
        "in front of photographs": lambda image: np.where(
            image[..., None] > 20, image[..., None], 0.6 * piece_of_photograph()
        ),
    },
}
# Each extra of training is removed on the task that it is there for.
REMOVED = {
    ("MNIST", "blended with photographs"): (
        "without repainting",
        {},
        patch.object(objective, "_MOST_REPAINTED", 0),
    ),
    ("Fashion-MNIST", "inverted"): (
        "with the entropy loss",
        {"tafe.entropy_weight": 0.1},
        nullcontext(),
    ),
}


def data_sets(fashion):
    def read(kind, header):
        packed = (fashion / f"train-{kind}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    yield "Fashion-MNIST", read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)
    mnist = open_catalogue("mnist", None)
    yield "MNIST", mnist.images, mnist.labels


def write_domain(folder, images, labels):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.astype(np.uint8)).save(folder / str(label) / f"{number}.png")


def accuracies(folder, keys, steps=(download, train_tafe, extract_features, fit_subspaces, align)):
    workspace, settings = Workspace(folder / "work"), Settings().updated(keys)
    for step in steps:
        step(workspace, settings)
    metrics = score(workspace)
    return f"{100 * metrics['source_only_accuracy']:.1f} → {100 * metrics['accuracy']:.1f}"


def main(fashion, half):
    for name, images, labels in data_sets(Path(fashion)):
        with scratch() as folder:
            write_domain(folder / "source", images[SOURCE], labels[SOURCE])
            for shift, change in SHIFTS[half].items():
                write_domain(folder / shift, map(change, images[TARGET] * 1.0), labels[TARGET])
                task = {"data.root": str(folder), "data.source": "source", "data.target": shift}
                found = {"default": accuracies(folder, task)}
                if (name, shift) in REMOVED:
                    extra, keys, removal = REMOVED[name, shift]
                    with removal:
                        found[extra] = accuracies(folder, task | keys)
                found["frozen"] = accuracies(folder, task | FROZEN)
                with patch.object(Guard, "_leads_back", return_value=False):
                    found["without the round trip"] = accuracies(folder, task | FROZEN, [align])
                print(f"{name}, {shift}: {found}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
