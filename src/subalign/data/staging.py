"""Reading every sample once, to check it and to give it a digest, then storing them in order."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subalign.core import domains
from subalign.core.arrays import Indices, Matrix
from subalign.core.errors import SubalignError, listing
from subalign.core.progress import progress, say
from subalign.core.rows import RowFile, chunk_length, write_rows
from subalign.core.storage import Arrays, write_arrays, write_index
from subalign.data.images import ImageSource, decode
from subalign.data.listing import FeatureBlock, FeatureListing, ImageListing, Listing

_DIGEST_BYTES = 16
_LARGEST_FEATURE = 1e15  # its square, summed over a chunk, stays within float32


@dataclass(frozen=True)
class Staged:
    names: list[str]
    labels: list[str]
    digests: NDArray[np.bytes_]
    content: ImageListing | RowFile
    skipped: list[str]
    typical_side: int = 0

    def content_order(self) -> Indices:
        """Names, folders and file order give labels away, so the order comes from the pixels."""
        return np.argsort(self.digests, kind="stable")

    def store(self, folder: Path, order: Indices, table: Arrays, **info: Any) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(self.content, RowFile):
            rows, length = self.content, chunk_length(self.content.shape[1])
            blocks = (rows[order[start : start + length]] for start in range(0, len(order), length))
            write_rows(folder / domains.FEATURES, blocks)
        else:
            images = self.content.images
            with (folder / domains.IMAGES).open("wb") as file:
                sizes = [file.write(_stored_bytes(images[i])) for i in order]
            digests = self.digests[order].view(np.uint8).reshape(len(order), -1)
            table = {**table, "offsets": np.cumsum([0, *sizes]), "digests": digests}
            shape = images.shape[1:] if isinstance(images, np.ndarray) else None
            info |= {"pixel_shape": shape, "typical_side": self.typical_side}
        write_arrays(folder / domains.TABLE, table)
        write_index(folder / domains.INDEX, {"count": len(order), **info})


def stage(domain: Listing, scratch: Path, skip_unreadable: bool) -> Staged:
    if isinstance(domain, ImageListing):
        return _stage_images(domain, skip_unreadable)
    return _stage_features(domain, scratch)


def checked_blocks(domain: FeatureListing) -> Iterator[FeatureBlock]:
    """Float32 blocks, up to the first bad row. Then an error names every bad row."""
    bad: list[str] = []
    for block in domain.blocks():
        usable = (np.abs(block.values) <= np.float64(_LARGEST_FEATURE)).all(1)
        bad += [block.names[i] for i in np.flatnonzero(~usable)]
        if not bad:
            yield FeatureBlock(block.names, block.labels, np.asarray(block.values, np.float32))
    if bad:
        raise SubalignError(
            f"{domain.origin}: NaN, empty, infinite or huge (above {_LARGEST_FEATURE:g}) features "
            f"in rows {', '.join(bad)} (ids, or counted from 0)"
        )


def _digest(content: Any) -> bytes:
    return hashlib.sha256(content).digest()[:_DIGEST_BYTES]


def _stored_bytes(image: Path | np.ndarray) -> bytes:
    return image.read_bytes() if isinstance(image, Path) else image.tobytes()


def inspect_image(source: ImageSource) -> tuple[bytes, int] | SubalignError:
    try:
        image = decode(source)
    except SubalignError as error:
        return SubalignError(str(error))  # without the traceback, which holds the pixels
    return _digest(b"%d," % image.width + image.tobytes()), max(image.size)


def _stage_images(domain: ImageListing, skip_unreadable: bool) -> Staged:
    results = []
    with (
        ThreadPoolExecutor(cpu_count()) as pool,
        progress(f"reading {domain.origin}", len(domain.names)) as advance,
    ):
        # Pillow releases the interpreter lock while it decodes a file; arrays gain nothing.
        each = pool.map if isinstance(domain.images, list) else map
        for start in range(0, len(domain.names), 512):
            batch = list(each(inspect_image, domain.images[start : start + 512]))
            results += batch
            advance(len(batch))
    good = {i: result for i, result in enumerate(results) if isinstance(result, tuple)}
    skipped = [f"{domain.names[i]}: {result}" for i, result in enumerate(results) if i not in good]
    if skipped and not (skip_unreadable and good):
        fix = "replace them, or set data.skip_unreadable=true"
        raise SubalignError(listing(f"{domain.origin} has unreadable images; {fix}", skipped))
    if skipped:
        say(listing(f"{domain.origin}: skipped as unreadable", skipped))
        domain = domain.subset(np.array(list(good)))
    digests = np.array([digest for digest, _ in good.values()], f"S{_DIGEST_BYTES}")
    side = int(np.median([side for _, side in good.values()]))
    return Staged(domain.names, domain.labels, digests, domain, skipped, side)


def _stage_features(domain: FeatureListing, scratch: Path) -> Staged:
    names: list[str] = []
    labels: list[str] = []
    digests = bytearray()

    def blocks() -> Iterator[Matrix]:
        for block in checked_blocks(domain):
            values = np.ascontiguousarray(block.values + np.float32(0))  # -0.0 becomes 0.0
            names.extend(block.names)
            labels.extend(block.labels)
            digests.extend(b"".join(map(_digest, values)))
            yield values

    rows = write_rows(scratch, blocks())
    return Staged(names, labels, np.frombuffer(digests, f"S{_DIGEST_BYTES}"), rows, [])
