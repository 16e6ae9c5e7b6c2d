"""Features already extracted, by network and image. It is also how extraction resumes."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from subalign.core.arrays import Vector
from subalign.core.errors import SubalignError

_LOCK_WAIT_SECONDS = 120


class FeatureCache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute(
            "CREATE TABLE IF NOT EXISTS features (image BLOB PRIMARY KEY, crc INTEGER, row BLOB)"
        )

    def get(self, digest: bytes) -> Vector | None:
        query = "SELECT crc, row FROM features WHERE image = ?"
        found = self._connection.execute(query, (digest,)).fetchone()
        if found is None or zlib.crc32(digest + found[1]) != found[0]:
            return None
        return np.frombuffer(found[1], np.float32)

    def put(self, entries: Iterable[tuple[bytes, Vector]]) -> None:
        rows = [(key, zlib.crc32(key + row.tobytes()), row.tobytes()) for key, row in entries]
        with self._connection:
            self._connection.executemany("REPLACE INTO features VALUES (?, ?, ?)", rows)


@contextmanager
def open_cache(path: Path) -> Iterator[FeatureCache]:
    """SQLite's transactions keep the file whole through a kill, and between two runs at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS)) as connection:
            yield FeatureCache(connection)
    except sqlite3.Error as error:
        raise SubalignError(f"{path}: {error}. It is only a cache and may be deleted") from None
