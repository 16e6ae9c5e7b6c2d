"""What the benchmarks share: a clock, peak memory, generated features and a scratch project."""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from ruamel.yaml import YAML

from subalign.scaffold import create_project

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

# A child inherits its parent's peak memory through fork, so a small process starts the command.
_WATCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(function, *arguments, **options):
    """Seconds, and the function's result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def run(*command, cwd=None):
    """Seconds, and the peak resident memory of the largest process in GB (on Linux)."""
    watched = [sys.executable, "-c", _WATCHER, *map(str, command)]
    seconds, done = timed(subprocess.run, watched, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, int(done.stdout) * 1024 / 1e9


def compare(work, ours, peer, unit="s"):
    print(
        f"{work}: subalign {ours:.2f} {unit}, peer {peer:.2f} {unit}, {peer / ours:.1f}×",
        flush=True,
    )


@contextmanager
def scratch():
    """A temporary folder, with an empty feature cache."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SUBALIGN_CACHE"] = f"{folder}/cache"
        yield Path(folder)


def project(folder, keys=None):
    create_project(folder)
    set_params(folder, keys or {})
    return folder


def set_params(folder, keys):
    params = YAML().load(folder / "params.yaml")
    for key, value in keys.items():
        section, leaf = key.split(".")
        params[section][leaf] = value
    YAML().dump(params, folder / "params.yaml")


def generated_blocks(count, width, shifted, classes=12):
    """Rows of overlapping Gaussian classes, with a falling spectrum and a mean far from zero."""
    centres, moved = np.random.default_rng(0).normal(size=(2, classes, width)).astype("f4") / 4
    spectrum = (1 + np.arange(width, dtype="f4")) ** -0.3
    rng = np.random.default_rng(1 + shifted)
    for start in range(0, count, 10_000):
        labels = np.arange(start, min(start + 10_000, count)) % classes
        noise = rng.standard_normal((len(labels), width), np.float32)
        yield (noise + centres[labels] + shifted * moved[labels]) * spectrum + 3


def generated(count, width, shifted, classes=12):
    rows = np.concatenate(list(generated_blocks(count, width, shifted, classes)))
    return rows, np.arange(count) % classes


def write_generated(path, count, width, shifted, classes=12):
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open("rows.npy", "w", force_zip64=True) as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, width)}
            npy.write_array_header_1_0(file, header)
            for block in generated_blocks(count, width, shifted, classes):
                file.write(block.astype("<f4").tobytes())
        with archive.open("labels.npy", "w") as file:
            npy.write_array(file, np.arange(count) % classes)
    return path
