"""Domains as list files: `path label` lines, or a table with a column of paths."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath

from subalign.core.errors import SubalignError, listing
from subalign.data import tables
from subalign.data.images import SUFFIXES, has_image_suffix
from subalign.data.labels import class_key, label_text, refuse_shifted_numbering
from subalign.data.listing import ImageListing, Schema
from subalign.data.tables import Line, Row

_SUFFIX = rf"\.(?:{'|'.join(SUFFIXES)})"
_MENTIONS_IMAGE = re.compile(rf"{_SUFFIX}\b", re.IGNORECASE)
_PATH_THEN_LABEL = re.compile(rf"""["']?(.+{_SUFFIX})["']?(?:\s+(.*))?""", re.IGNORECASE)
_SAMPLE = 50
_MOST_LIST_COLUMNS = 16

Locate = Callable[[str], Path]


def is_list(path: Path) -> bool:
    """True if the file names images, unless those names only identify rows of features."""
    lines = list(islice(tables.read_lines(path), _SAMPLE))
    if not any(_MENTIONS_IMAGE.search(line) for _, line in lines):
        return False
    numbers = len(re.findall(r"(?<=[,;\t|]) ?[-+]?[0-9.]+", lines[-1][1]))
    if numbers < 3:
        return True
    rows, column, locate = _best_reading(path, lines)
    found = any(os.path.isfile(locate(cell)) for _, c in rows for cell in c[column : column + 1])
    return found and numbers < _MOST_LIST_COLUMNS


def read_list(path: Path, label_column: str, schema: Schema | None) -> ImageListing:
    lines = [line for line in tables.read_lines(path) if not line[1].startswith("# ")]
    rows, column, locate = _best_reading(path, lines)
    first = next(i for i, (_, cells) in enumerate(rows) if _is_sample(cells, column, locate))
    header, rows = rows[first - 1][1] if first else [], rows[first:]
    rows = [row for row in rows if row[1] != header]  # joined files repeat their header
    strays = [f"line {number}" for number, cells in rows if not _is_sample(cells, column, locate)]
    if strays:
        raise SubalignError(listing(f"{path}: these lines name no image", strays))

    names = [cells[column].replace("\\", "/") for _, cells in rows]
    files = [locate(name) for name in names]
    label_at = _label_column(path, header, rows, column, label_column, schema is None)
    labels = [
        label_text(cells[label_at]) if label_at is not None and label_at < len(cells) else ""
        for _, cells in rows
    ]
    missing = [name for name, file in zip(names, files, strict=True) if not os.path.isfile(file)]
    if missing:
        raise SubalignError(listing(f"{path} lists files that do not exist", missing))
    codes = _class_names_for_numbers(path, labels, files, schema)
    return ImageListing(str(path), names, [codes.get(x, x) for x in labels], files, codes)


def _is_sample(cells: Sequence[str], column: int, locate: Locate) -> bool:
    cell = cells[column] if column < len(cells) else ""
    return has_image_suffix(cell) or os.path.isfile(locate(cell))


def _best_reading(path: Path, lines: Sequence[Line]) -> tuple[list[Row], int, Locate]:
    """Paths may hold spaces and commas, so take the delimiter under which the most files exist."""
    readings = []
    for delimiter in (*tables.DELIMITERS, " "):
        rows = _split(path, lines[:_SAMPLE], delimiter)
        hits = [(i, c) for _, cells in rows for i, c in enumerate(cells) if has_image_suffix(c)]
        if hits:
            column = Counter(i for i, _ in hits).most_common(1)[0][0]
            names = [cell for i, cell in hits if i == column]
            found, locate = _locator(path, names)
            rank = (found, len(names), max(len(cells) for _, cells in rows))
            readings.append((rank, delimiter, column, locate))
    if not readings:
        raise SubalignError(f"{path}: expected lines such as `cat/1.jpg cat`, but found no path")
    _, delimiter, column, locate = max(readings, key=lambda reading: reading[0])
    return _split(path, lines, delimiter), column, locate


def _split(path: Path, lines: Sequence[Line], delimiter: str) -> list[Row]:
    if delimiter != " ":
        return list(tables.split(path, lines, delimiter))
    matches = ((number, line, _PATH_THEN_LABEL.fullmatch(line.strip())) for number, line in lines)
    return [
        (number, [cell for cell in match.groups() if cell] if match else line.split())
        for number, line, match in matches
    ]


def _locator(path: Path, names: Sequence[str]) -> tuple[int, Locate]:
    """Paths start at the list's folder or the one above. Another machine's prefix is dropped."""

    def rooted(base: Path, dropped: int) -> Locate:
        def locate(name: str) -> Path:
            file = base.joinpath(*PurePosixPath(name.replace("\\", "/")).parts[dropped:])
            forms = (Path(unicodedata.normalize(form, str(file))) for form in ("NFC", "NFD"))
            return file if os.path.exists(file) else next(filter(os.path.exists, forms), file)

        return locate

    absolute = re.match(r"[/\\]|[A-Za-z]:", names[0])
    prefixes = range(len(re.split(r"[/\\]", names[0]))) if absolute else [0]
    bases = (path.parent, path.absolute().parent.parent)
    locators = [rooted(base, dropped) for dropped in prefixes for base in bases]
    counts = [sum(os.path.isfile(locate(name)) for name in names) for locate in locators]
    # Near the list wins as soon as it finds anything: a missing file must not move the whole list.
    return next(
        ((n, found) for n, found in zip(counts, locators, strict=True) if n), (0, locators[0])
    )


def _label_column(
    path: Path, header: list[str], rows: Sequence[Row], column: int, setting: str, required: bool
) -> int | None:
    filled = sorted({i for _, cells in rows for i, cell in enumerate(cells) if cell})
    if len(header) <= filled[-1]:
        header = []  # a title line
    named = tables.named_label_column(path, header, filled[-1] + 1, setting)
    if named is not None and named != column:
        return named
    others = [i for i in filled if i != column and not (header and tables.is_id_heading(header[i]))]
    if len(others) == 1 and (setting == "auto" or not header):
        return others[0]
    if not others or (header and not required):
        return None
    raise SubalignError(
        f"{path}: set data.label_column to the label's column: "
        + (", ".join(header) or f"its position, from '1' to '{filled[-1] + 1}'")
    )


def _class_names_for_numbers(
    path: Path, labels: Sequence[str], files: Sequence[Path], schema: Schema | None
) -> dict[str, str]:
    """Benchmark lists number their classes. Where each number is one folder, that is its name."""
    pairs = {(label, file.parent.name) for label, file in zip(labels, files, strict=True)}
    pairs = {pair for pair in pairs if pair[0] not in ("", "-1")}
    if not all(label.isdecimal() for label, _ in pairs):
        return {}
    folders = dict(pairs)
    one_to_one = len(pairs) == len(folders) == len(set(folders.values()))
    if schema is None:
        return folders if one_to_one else {}
    known = {class_key(name) for name in schema.classes}
    if one_to_one and any(class_key(folder) in known for folder in folders.values()):
        return folders
    if schema.codes:
        refuse_shifted_numbering(str(path), list(folders), list(schema.codes))
    return schema.codes
