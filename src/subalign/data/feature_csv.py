"""Precomputed features in a CSV, and telling features from labels and ids."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from subalign.core.errors import SubalignError
from subalign.core.limits import MAX_FEATURE_WIDTH, refuse_above
from subalign.core.progress import say
from subalign.data import tables
from subalign.data.labels import class_key, label_text
from subalign.data.listing import FeatureBlock, FeatureListing, Schema
from subalign.data.tables import Row

_SAMPLE_ROWS = 200
_BLOCK_CELLS = 2**19
_ENOUGH_TO_BE_UNIQUE = 20
_NUMBER_WITH_EXTRAS = re.compile(r"[^\w\s]*\s?[0-9][0-9.,'\s]*(%|\s\w{1,3})?")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)
_WHOLE = re.compile(r"[+-]?[0-9]{1,18}(\.0*|\.[0-9]0*e\+0[01])?")


@dataclass(frozen=True)
class _Table:
    path: Path
    delimiter: str
    header: list[str]
    first_line: int
    count: int

    def rows(self) -> Iterator[Row]:
        lines = (line for line in tables.read_lines(self.path) if line[0] >= self.first_line)
        for number, cells in tables.split(self.path, lines, self.delimiter):
            if any(cells[self.count :]) or len(cells) < self.count - 1:
                raise SubalignError(
                    f"{self.path}, line {number}: {len(cells)} columns, not {self.count}"
                )
            cells = [*cells, ""][: self.count]  # editors drop an empty last cell
            if cells != self.header:  # joined files repeat their header
                yield number, cells

    def describe(self, column: int) -> str:
        return repr(self.header[column]) if self.header else str(column + 1)


def read_feature_csv(
    path: Path, label_column: str, ignored: Sequence[str], schema: Schema | None
) -> FeatureListing:
    table = _find_table(path, label_column)
    refuse_above(2 * MAX_FEATURE_WIDTH, table.count, f"{path}: number of columns")
    label, identifier, features = _column_roles(table, label_column, ignored, schema)
    refuse_above(MAX_FEATURE_WIDTH, len(features), f"{path}: feature width")
    columns = [class_key(table.header[i]) for i in features] if table.header else []
    if schema and schema.columns and columns and len(columns) == len(schema.columns):
        features, columns = _in_source_order(path, features, columns, schema.columns), []

    def blocks() -> Iterator[FeatureBlock]:
        rows, done = _refusing_a_total(table, label, identifier), 0
        while block := list(islice(rows, max(1, _BLOCK_CELLS // table.count))):
            names = [
                str(i) if identifier is None else cells[identifier]
                for i, (_, cells) in enumerate(block, done)
            ]
            labels = ["" if label is None else label_text(cells[label]) for _, cells in block]
            yield FeatureBlock(
                names, labels, np.array([_numbers(table, r, features) for r in block])
            )
            done += len(block)

    return FeatureListing(str(path), len(features), blocks, columns)


def _refusing_a_total(table: _Table, *text_columns: int | None) -> Iterator[Row]:
    """A spreadsheet's last line may sum up the others. Such a word used earlier is just a name."""
    seen, last = Counter[str](), (0, list[str]())
    for number, cells in table.rows():
        words = [cells[i] for i in text_columns if i is not None and _SUMMARY.fullmatch(cells[i])]
        seen.update(words)
        last = number, words
        yield number, cells
    if word := next((word for word in last[1] if seen[word] == 1), None):
        raise SubalignError(
            f"{table.path}, line {last[0]}: {word!r} looks like a summary of the rows above. "
            "Delete the line, or move it up if it is a sample"
        )


def _number(cell: str, delimiter: str) -> float | None:
    text = cell if delimiter == "," else cell.replace(",", ".")
    try:
        return float(text.replace("\N{MINUS SIGN}", "-") or "nan")
    except ValueError:
        return None


def _numbers(table: _Table, row: Row, features: Sequence[int]) -> list[float]:
    number, cells = row
    values = []
    for column in features:
        value = _number(cells[column], table.delimiter)
        if value is None:
            raise SubalignError(
                f"{table.path}, line {number}, column {table.describe(column)}: "
                f"{cells[column]!r:.60} is not a number. Correct it, or name the column in "
                "data.label_column or data.ignore_columns"
            )
        values.append(value)
    return values


def _find_table(path: Path, label_column: str) -> _Table:
    lines = list(islice(tables.read_lines(path), _SAMPLE_ROWS))
    if not lines:
        raise SubalignError(f"{path} is empty")
    # Decimal commas outnumber nothing else, so a comma is the delimiter only if no other is.
    last = re.sub(r'"[^"]*"', "", lines[-1][1])
    delimiter = next((d for d in (*tables.DELIMITERS[1:], ",") if d in last), " ")
    rows = list(tables.split(path, lines, delimiter))
    filled = [max((i + 1 for i, cell in enumerate(cells) if cell), default=0) for _, cells in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0]

    def is_title(row: int) -> bool:
        cells = [cell for cell in rows[row][1] if cell]
        has_text = any(_number(cell, delimiter) is None for cell in cells)
        return has_text and (len(cells) == 1 < usual or filled[row] < usual - 1)

    start = next((row for row in range(len(rows)) if not is_title(row)), 0)
    number, first = rows[start]
    _refuse_mixed_decimal_marks(path, rows[start + 1 :], delimiter)
    count = max(usual, filled[start], min(max(filled[start:]), usual + 1))
    below = [cells for _, cells in rows[start + 1 :]]
    if _is_header(first[: filled[start]], below, delimiter, label_column):
        return _Table(path, delimiter, [*first, ""][:count], number + 1, min(count, len(first) + 1))
    return _Table(path, delimiter, [], number, count)


def _refuse_mixed_decimal_marks(path: Path, rows: Sequence[Row], delimiter: str) -> None:
    """Beside `0.5`, the cell `1,200` may mean 1200 or 1.2."""
    examples = {
        mark: f"{cell} on line {number}"
        for number, cells in reversed(rows)
        for cell in cells
        for mark in ".,"
        if mark in cell and _number(cell, delimiter) is not None
    }
    if len(examples) == 2:
        raise SubalignError(
            f"{path} mixes points and commas in numbers ({' and '.join(examples.values())}): "
            "use one decimal mark and no thousands separator"
        )


def _is_header(cells: list[str], below: list[list[str]], delimiter: str, label: str) -> bool:
    text = [i for i, cell in enumerate(cells) if _number(cell, delimiter) is None]
    numbers = [cell for i, cell in enumerate(cells) if cell and i not in text]
    # pandas names unnamed columns 0, 1, 2 and so on.
    counts_columns = len(numbers) > 2 and numbers == [str(i) for i in range(len(numbers))]
    named = any(tables.is_label_heading(cells[i]) or cells[i] == label for i in text)
    repeated_below = any(row[i : i + 1] == [cells[i]] for i in text for row in below)
    return not numbers or counts_columns or (named and not repeated_below)


def _column_roles(
    table: _Table, setting: str, ignored: Sequence[str], schema: Schema | None
) -> tuple[int | None, int | None, list[int]]:
    """The label column, the column that names the rows, and the feature columns."""
    sample = list(zip(*(cells for _, cells in islice(table.rows(), _SAMPLE_ROWS)), strict=True))
    if not sample:
        raise SubalignError(f"{table.path} has a header and no rows")
    headings = table.header or [str(i + 1) for i in range(table.count)]
    keys = [class_key(heading) for heading in headings]
    if schema and not table.header and table.count == schema.width:
        return None, None, list(range(table.count))

    label = tables.named_label_column(table.path, table.header, table.count, setting)
    skipped = {class_key(name) for name in ignored}
    rest = [i for i in range(table.count) if i != label and keys[i] not in skipped]
    if table.header:
        rest = [i for i in rest if not tables.is_label_heading(headings[i])]
    # Whole numbers among fractions stand out as ids or labels; among counts they do not.
    whole = {i for i in rest if all(_WHOLE.fullmatch(cell) for cell in sample[i] if cell)}
    text = {i for i in rest if all(_number(c, table.delimiter) is None for c in sample[i] if c)}
    stands_out = text | (whole if len(whole) <= 2 and set(rest) - whole - text else set())

    def is_id(i: int) -> bool:
        if schema and table.header and keys[i] in schema.columns:
            return False
        if table.header and tables.is_id_heading(headings[i]):
            return True
        cells = sample[i]
        counts_rows = (
            i in whole - text and all(cells) and np.all(np.diff(np.array(cells, float)) == 1)
        )
        if i in text:  # but `1,200.5` or `3 kg` is a feature in need of correction
            named = not all(_NUMBER_WITH_EXTRAS.fullmatch(cell) for cell in cells)
        else:
            named = i in stands_out and i == rest[0] and len(cells) >= _ENOUGH_TO_BE_UNIQUE
        unique = named and len(set(cells)) == len(cells)
        return len(cells) > 4 and bool(counts_rows or unique)

    ids = [i for i in rest if is_id(i)]
    features = [i for i in rest if i not in ids]
    if label is None and not table.header:
        unnamed = [i for i in features if i in stands_out]
        if len(unnamed) == 1 and setting == "auto":
            label = unnamed[0]
            features.remove(label)
            say(f"{table.path}: column {label + 1} is read as the label")
    if label is None and schema is None:
        choices = ", ".join(table.header) or f"its position, from '1' to '{table.count}'"
        raise SubalignError(
            f"{table.path}: set data.label_column to the label's column: {choices:.400}"
        )
    for i in ids:
        say(f"{table.path}: column {table.describe(i)} is read as an id, not a feature")
    return label, ids[0] if ids else None, features


def _in_source_order(
    path: Path, features: list[int], columns: list[str], wanted: list[str]
) -> list[int]:
    if columns == wanted:
        return features
    if sorted(columns) != sorted(wanted) or len(set(columns)) < len(columns):
        different = ", ".join(sorted(set(columns) ^ set(wanted))) or "repeated names"
        raise SubalignError(f"{path}: its columns differ from the source's: {different:.400}")
    position = dict(zip(columns, features, strict=True))
    return [position[name] for name in wanted]
