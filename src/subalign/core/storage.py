"""Outputs that appear whole or not at all, and records that notice damage."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from subalign.core.errors import SubalignError

Arrays = dict[str, NDArray[Any]]


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path for a file or folder, which takes the place of `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".partial-{path.name}")
    remove(draft)
    try:
        yield draft
        move_into_place(draft, path)
    finally:
        remove(draft)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    with replacing(path) as draft:
        draft.mkdir()
        yield draft


def move_into_place(draft: Path, path: Path) -> None:
    # A rename cannot replace a folder, so the old one steps aside until the new one is in.
    previous = path.with_name(f".previous-{path.name}")
    if path.is_dir():
        remove(previous)
        path.rename(previous)
    os.replace(draft, path)
    remove(previous)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise SubalignError(f"{path} is damaged: {error}") from None


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def checksum(path: Path) -> str:
    value = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            value = zlib.crc32(block, value)
    return f"{path.stat().st_size}-{value:08x}"


def verify(path: Path, expected: str) -> Path:
    if checksum(path) != expected:
        raise SubalignError(f"{path} is damaged or belongs to another run: its checksum differs")
    return path


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(save({name: np.require(a, None, "C") for name, a in arrays.items()}))


def read_arrays(path: Path) -> Arrays:
    try:
        return load(path.read_bytes())
    except SafetensorError as error:
        raise SubalignError(f"{path} is damaged: {error}") from None


def write_index(path: Path, content: Mapping[str, Any]) -> None:
    """Write the JSON that describes a folder, with checksums of itself and the files beside it."""
    files = {f.name: checksum(f) for f in sorted(path.parent.iterdir()) if f.is_file()}
    body = json.loads(json.dumps({**content, "files": files}))
    write_json(path, {**body, "checksum": fingerprint(body)})


def read_index(path: Path) -> dict[str, Any]:
    """Read what `write_index` wrote, refusing by name any file that has changed since."""
    body = read_json(path)
    if not isinstance(body, dict) or body.pop("checksum", None) != fingerprint(body):
        raise SubalignError(f"{path} is damaged or was edited: its checksum differs")
    for name, expected in body["files"].items():
        verify(path.with_name(name), expected)
    return body
