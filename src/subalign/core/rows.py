"""Feature matrices read and written in chunks, so that memory does not grow with their length."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.lib import format as npy

from subalign.core.arrays import Indices, Matrix
from subalign.core.errors import SubalignError

_CHUNK_VALUES = 2**23
_MAX_CHUNK_ROWS = 16_384
_SPARSEST_READ = 4  # one read of this many times the rows is quicker than a read per row


class Rows(Protocol):
    """What the steps need of a matrix. A NumPy array qualifies, and so does a `RowFile`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: slice | Indices, /) -> Matrix: ...


def chunk_length(width: int) -> int:
    return min(_MAX_CHUNK_ROWS, max(1, _CHUNK_VALUES // max(width, 1)))


def sample_size(width: int) -> int:
    """How many rows of a domain are held in memory for the work that passes over them often."""
    return min(20_000, 2**26 // width)


def chunks(rows: Rows) -> Iterator[Matrix]:
    length = chunk_length(rows.shape[1])
    for start in range(0, len(rows), length):
        yield rows[start : start + length]


@dataclass(frozen=True)
class RowPair:
    """A labelled source and its target."""

    source: Rows
    labels: Indices
    target: Rows


class RowSubset:
    """Some rows of a matrix, in rising order, without a copy of them."""

    def __init__(self, rows: Rows, indices: Indices) -> None:
        self._rows, self._indices = rows, indices
        self.shape: tuple[int, ...] = (len(indices), rows.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: slice | Indices, /) -> Matrix:
        indices = self._indices[index]
        if isinstance(index, slice) and len(indices):
            first, stop = int(indices[0]), int(indices[-1]) + 1
            if stop - first == len(indices):
                return self._rows[first:stop]
            if stop - first < _SPARSEST_READ * len(indices) and isinstance(self._rows, RowFile):
                return np.take(self._rows[first:stop], indices - first, 0)
        return self._rows[indices]


class RowFile:
    """A float32 .npy file. It is read, not mapped: mapped pages count as resident memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            mapped = np.load(path, mmap_mode="r")
        except (ValueError, EOFError) as error:
            raise SubalignError(f"{path} is damaged: {error}") from None
        if mapped.ndim != 2 or mapped.dtype != np.float32:
            raise SubalignError(f"{path} is damaged: it is not a float32 matrix")
        self.shape: tuple[int, ...] = mapped.shape
        self._offset: int = mapped.offset

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: slice | Indices, /) -> Matrix:
        if isinstance(index, slice):
            start, stop, _ = index.indices(len(self))
            rows = np.empty((stop - start, self.shape[1]), np.float32)
            reads: Iterable[tuple[int, Matrix]] = [(start, rows)]
        else:
            rows = np.empty((len(index), self.shape[1]), np.float32)
            reads = zip(index.tolist(), rows, strict=True)
        with self.path.open("rb", buffering=0) as file:
            for position, into in reads:
                file.seek(self._offset + position * 4 * self.shape[1])
                if file.readinto(into.data) != into.nbytes:
                    raise SubalignError(f"{self.path} is damaged: it ends early")
        return rows


def write_rows(path: Path, blocks: Iterable[Matrix]) -> RowFile:
    count = width = 0
    with path.open("wb") as file:

        def write_header() -> None:
            file.seek(0)
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, width)}
            npy.write_array_header_1_0(file, header)

        write_header()  # NumPy pads the header to 128 bytes, so the final one fits here
        for block in blocks:
            count, width = count + len(block), block.shape[1]
            file.write(np.ascontiguousarray(block, "<f4").data)
        write_header()
    return RowFile(path)
