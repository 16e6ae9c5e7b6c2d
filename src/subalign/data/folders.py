"""Domains as folders of images, in class folders or not."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from subalign.core.errors import SubalignError
from subalign.data.images import is_image
from subalign.data.labels import class_key
from subalign.data.listing import ImageListing

_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing"}
_CLUTTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db"}

Parts = tuple[str, ...]


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Everything below `folder`, through links. A link back into a folder above it is not taken."""
    real = folder.resolve()
    with os.scandir(folder) as scan:
        entries = sorted((e for e in scan if not is_clutter(e.name)), key=lambda e: e.name)
    for entry in entries:
        path = folder / entry.name
        if entry.is_symlink() and not path.exists():
            if is_image(path):
                yield path  # reported with the other unreadable images
                continue
            raise SubalignError(f"{path} is a broken link: mend or remove it")
        if not entry.is_dir():
            yield path
        elif not any(seen.is_relative_to(path.resolve()) for seen in (real, *above)):
            yield path
            yield from walk(path, above | {real})


def read_folder(folder: Path, classes: Sequence[str] | None) -> ImageListing:
    """`classes` are the source's; without them this folder is the source."""
    files = [path for path in walk(folder) if not path.is_dir() and is_image(path)]
    names = [path.relative_to(folder) for path in files]
    parents = [name.parts[:-1] for name in names]
    depth = _source_depth(folder, parents) if classes is None else _target_depth(parents, classes)
    labels = [parts[depth] if depth is not None and depth < len(parts) else "" for parts in parents]
    return ImageListing(
        str(folder),
        [printable(n.as_posix()) for n in names],
        [printable(label) for label in labels],
        files,
    )


def printable(name: str) -> str:
    """File names need not be valid Unicode, but the outputs that list them must be."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _level(parents: Sequence[Parts], depth: int) -> set[str]:
    return {class_key(parts[depth]) for parts in parents if depth < len(parts)}


def _source_depth(folder: Path, parents: Sequence[Parts]) -> int:
    """The first level at which the folders branch, which passes over `images/` and the like."""
    depth = 0
    while len(_level(parents, depth)) == 1 and _level(parents, depth + 1):
        depth += 1
    names = _level(parents, depth)
    if len(names) > 1 and names <= _SPLIT_NAMES:
        raise SubalignError(
            f"{folder} holds splits ({', '.join(sorted(names))}), not classes: name one of them"
        )
    return depth


def _target_depth(parents: Sequence[Parts], classes: Sequence[str]) -> int | None:
    """The level whose folders name the most source classes, if any does."""
    known = {class_key(name) for name in classes}
    distinct = list(set(parents))
    deepest = max(map(len, distinct), default=0)
    matches = [len(_level(distinct, depth) & known) for depth in range(deepest)]
    return matches.index(max(matches)) if any(matches) else None
