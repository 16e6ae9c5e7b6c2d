"""Small real and generated data sets, and a copy of the repository to run the real dvc in."""

import csv
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image
from ruamel.yaml import YAML

from subalign import AdaptiveClassifier
from subalign.alignment.step import align
from subalign.core.workspace import Workspace
from subalign.data.step import download
from subalign.evaluation.step import score
from subalign.settings import Settings
from subalign.subspaces.step import fit_subspaces
from subalign.tafe.step import extract_features, train_tafe

ROOT = Path(__file__).parent.parent
TINY_RESNET, DINO = "test_resnet.r160_in1k", "vit_small_patch14_dinov2.lvd142m"
QUICK = {
    "tafe.steps": 12,
    "tafe.batch_size": 16,
    "align.iterations": 2,
    "align.steps": 3,
    "sweep.trials": 2,
    "sweep.dims": [2, 4],
}
WORDS = ("one", "two", "zero")


def digit_images(word, count, start=0):
    from sklearn.datasets import load_digits

    digits = load_digits()
    images = digits.images[digits.target == {"zero": 0, "one": 1, "two": 2}[word]]
    return (images[start : start + count] * 15).astype(np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)


def write_digits(folder, count=20, side=8, names=("source", "target")):
    """Class folders of real digits. Each further domain is dimmer than the last."""
    for number, domain in enumerate(names):
        for word in WORDS:
            for i, pixels in enumerate(digit_images(word, count, number * count)):
                image = Image.fromarray((pixels * 0.8**number).astype(np.uint8))
                save(folder / domain / word / f"{i}.png", image.resize((side, side)))
    return [folder / name for name in names]


def blobs(count=150, width=32, classes=5, shift=0.0, seed=0, noise=1.0):
    centres = np.random.default_rng(99).normal(size=(classes, width))
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    moved = centres + shift * (centres[::-1] * 0.4 + centres[0] * 0.6)
    return (moved[labels] + noise * rng.normal(size=(count, width))).astype(np.float32), labels


def write_features(folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.npz" for name in ("source", "target", "third")]
    for number, path in enumerate(paths):
        rows, labels = blobs(shift=(0, 0.8, 0.6)[number], seed=number)
        np.savez(path, rows=rows, labels=labels)
    return paths


def settings_for(source, target, keys=None):
    names = {"data.root": ".", "data.source": str(source), "data.target": str(target)}
    return Settings().updated(QUICK | names | (keys or {}))


def prepare(folder, source, target, keys=None):
    workspace = Workspace(folder)
    download(workspace, settings_for(source, target, keys))
    return workspace


def run_steps(folder, source, target, keys=None):
    """The pipeline without its plots."""
    workspace, settings = Workspace(folder), settings_for(source, target, keys)
    for step in (download, train_tafe, extract_features, fit_subspaces, align):
        step(workspace, settings)
    return workspace, score(workspace)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def shell(*command, cwd=None, ok=True, env=None):
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout if ok else done.stdout + done.stderr


def copy_repository(folder):
    folder.mkdir(parents=True)
    for name in ("src", "stages", ".github"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = (
        "dvc.yaml",
        "params.yaml",
        ".gitignore",
        ".dvcignore",
        ".dvc/config",
        ".dvc/.gitignore",
    )
    for name in (*files, "data/input/.gitignore", "pyproject.toml", "README.md", "LICENSE"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, folder / name)


def set_params(folder, keys):
    yaml = YAML()
    params = yaml.load(folder / "params.yaml")
    for key, value in keys.items():
        section, _, leaf = key.rpartition(".")
        (params.setdefault(section, {}) if section else params)[leaf] = value
    yaml.dump(params, folder / "params.yaml")


class Project:
    def __init__(self, folder):
        self.folder, self.input = folder, folder / "data/input"
        copy_repository(folder)
        write_features(self.input)
        self.set(QUICK | {"data.source": "source.npz", "data.target": "target.npz"})
        self.run("git", "init", "-q")
        self.commit()

    def run(self, *command, ok=True):
        return shell(*command, cwd=self.folder, ok=ok, env={"PYTHONPATH": str(self.folder / "src")})

    def set(self, keys):
        set_params(self.folder, keys)

    def commit(self):
        self.run("git", "add", "-A")
        self.run("git", "commit", "-q", "--allow-empty", "-m", "state")

    def repro(self, *targets):
        """The stages that really ran."""
        return set(re.findall(r"Running stage '(\w+)'", self.run("dvc", "repro", *targets)))

    @property
    def metrics(self):
        return json.loads((self.folder / "metrics/metrics.json").read_text())


def fit(source, target, **settings):
    domains = np.repeat([1, -1], [len(source[0]), len(target[0])])
    rows, labels = (np.concatenate(part) for part in zip(source, target, strict=True))
    return AdaptiveClassifier(settings=settings).fit(rows, labels, domains)
