"""Precomputed features in .npz and .mat files: one matrix, and at most one vector of labels."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from subalign.core.arrays import Matrix
from subalign.core.errors import SubalignError
from subalign.core.limits import MAX_FEATURE_WIDTH, MAX_UNPACKED_BYTES, refuse_above
from subalign.core.rows import chunk_length, chunks
from subalign.data.labels import label_text
from subalign.data.listing import FeatureBlock, FeatureListing

Shape = tuple[int, ...]


def read_npz(path: Path) -> FeatureListing:
    with _reading(path), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        refuse_above(MAX_UNPACKED_BYTES, size, f"{path}: unpacked size in bytes")
        shapes = {}
        for member in archive.namelist():
            with archive.open(member) as file:
                shapes[member.removesuffix(".npy")] = _read_header(file)[0]
        matrix, vector = _choose(path, shapes)
        labels = npy.read_array(archive.open(f"{vector}.npy")) if vector else None

    def read_chunks() -> Iterator[Matrix]:
        with (
            _reading(path),
            zipfile.ZipFile(path) as archive,
            archive.open(f"{matrix}.npy") as file,
        ):
            (count, width), by_column, dtype = _read_header(file)
            _refuse_non_numeric(path, matrix, dtype)
            length = count if by_column else chunk_length(width)
            for start in range(0, count, length):
                rows = min(length, count - start)
                values = np.frombuffer(file.read(rows * width * dtype.itemsize), dtype)
                yield from chunks(values.reshape((rows, width), order="F" if by_column else "C"))

    return array_listing(str(path), shapes[matrix][1], read_chunks, labels)


def read_mat(path: Path) -> FeatureListing:
    matrix, labels = load_mat(path)
    return array_listing(str(path), matrix.shape[1], lambda: chunks(matrix), labels)


def load_mat(path: Path) -> tuple[Matrix, NDArray[Any] | None]:
    from scipy import io, sparse

    with _reading(path, io.matlab.MatReadError):
        if io.matlab.matfile_version(path)[0] == 2:
            raise SubalignError(f"{path} is a MATLAB 7.3 file: save it with -v7, or as .npz")
        matrix, vector = _choose(path, {name: shape for name, shape, _ in io.whosmat(path)})
        arrays = io.loadmat(path, variable_names=[matrix, vector], squeeze_me=True)
    values = arrays[matrix].toarray() if sparse.issparse(arrays[matrix]) else arrays[matrix]
    _refuse_non_numeric(path, matrix, values.dtype)
    return np.atleast_2d(values), np.asarray(arrays[vector]) if vector else None


def array_listing(
    origin: str, width: int, read: Callable[[], Iterator[Matrix]], labels: NDArray[Any] | None
) -> FeatureListing:
    def blocks() -> Iterator[FeatureBlock]:
        done = 0
        for values in read():
            rows = range(done, done + len(values))
            raw = [""] * len(rows) if labels is None else labels.ravel()[done : rows.stop].tolist()
            texts = {text: label_text(text) for text in set(map(_hashable, raw))}
            yield FeatureBlock(list(map(str, rows)), [texts[_hashable(x)] for x in raw], values)
            done = rows.stop

    return FeatureListing(origin, width, blocks)


def _hashable(label: object) -> str | bytes:
    return label if isinstance(label, bytes) else str(label)


@contextmanager
def _reading(path: Path, *more: type[Exception]) -> Iterator[None]:
    damage = (OSError, ValueError, TypeError, LookupError, EOFError, RuntimeError, SyntaxError)
    caught: tuple[type[Exception], ...] = (
        *damage,
        zipfile.BadZipFile,
        zlib.error,
        TokenError,
        *more,
    )
    try:
        yield
    except SubalignError:
        raise
    except caught as error:
        raise SubalignError(f"{path} is damaged or not a {path.suffix} file: {error}") from None


def _read_header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype[Any]]:
    old = npy.read_magic(file) == (1, 0)
    header = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if header[2].hasobject:
        raise ValueError("it holds Python objects, which are never loaded; use astype(str)")
    return header


def _refuse_non_numeric(path: Path, name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        raise SubalignError(f"{path}: {name} holds {dtype}, not real numbers")


def _choose(path: Path, shapes: Mapping[str, Shape]) -> tuple[str, str | None]:
    matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    if len(shapes) == 1:  # a single sample
        matrices = [name for name, shape in shapes.items() if len(shape) == 2 and shape[1] > 1]
    if len(matrices) == 1:
        count, width = shapes[matrices[0]]
        refuse_above(MAX_FEATURE_WIDTH, width, f"{path}: feature width")
        if not count:
            raise SubalignError(f"{path} is empty")
        vectors = [n for n, shape in shapes.items() if count in shape and math.prod(shape) == count]
        if len(vectors) == 1 or len(shapes) == 1:
            return matrices[0], vectors[0] if vectors else None
    found = ", ".join(f"{name} {tuple(shape)}" for name, shape in shapes.items()) or "nothing"
    raise SubalignError(
        f"{path}: expected one matrix of features, a row per sample, and at most one vector "
        f"with a label per row; found {found}"
    )
