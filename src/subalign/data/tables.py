"""Text tables as people save them. List files and feature CSVs are both read through here."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from subalign.core.errors import SubalignError
from subalign.data.labels import class_key

DELIMITERS = (",", ";", "\t", "|")
_LABEL_HEADINGS = re.compile(r"(labels?|class(es)?|category|target|y)([ _.-]?(name|id|idx|index))?")
_ID_HEADINGS = re.compile(
    r"(.*[ _.-])?(id|uuid|idx|index|path|filename)|"
    r"|name|file|filepath|image|sample|row|no\.?|#|unnamed: \d+"
)

Line = tuple[int, str]
Row = tuple[int, list[str]]


def read_lines(path: Path) -> Iterator[Line]:
    """The lines that hold anything, with their numbers."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise UnicodeError
                if line.strip(' \t\n,;|"\x1a\xa0'):
                    yield number, line.rstrip("\n")
    except UnicodeError:
        raise SubalignError(f"{path} is not UTF-8 text: save it as UTF-8 (CSV UTF-8)") from None


def split(path: Path, lines: Iterable[Line], delimiter: str) -> Iterator[Row]:
    for number, line in lines:
        try:
            text = line.strip() if delimiter == " " else line
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise SubalignError(f"{path}, line {number}: {error}") from None
        yield number, [cell.strip() for cell in cells]


def is_label_heading(heading: str) -> bool:
    return bool(_LABEL_HEADINGS.fullmatch(class_key(heading)))


def is_id_heading(heading: str) -> bool:
    camel_case = re.search(r"[a-z]I[dD]$", heading)
    return bool(camel_case or _ID_HEADINGS.fullmatch(class_key(heading)))


def named_label_column(path: Path, header: Sequence[str], count: int, setting: str) -> int | None:
    """The column that `data.label_column` picks: by heading or, counted from 1, by position."""
    if setting == "auto":
        found = [i for i, heading in enumerate(header) if is_label_heading(heading)]
    else:
        found = [i for i, heading in enumerate(header) if class_key(heading) == class_key(setting)]
        if not header and setting.isdecimal() and 1 <= int(setting) <= count:
            found = [int(setting) - 1]
    if len(found) > 1:
        headings = ", ".join(header[i] for i in found)
        raise SubalignError(f"{path}: {headings} could each be the label; set data.label_column")
    return found[0] if found else None
