"""Users' names kept as plain text in spreadsheets, Markdown and LaTeX."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

from subalign.core.storage import replacing

Table = Sequence[Sequence[str]]

_FORMULA = re.compile(r"(?![+-]?[0-9.]+(e[+-]?[0-9]+)?\Z)\s*[=+\-@]|[\t\r]")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "→": r"$\to$",
    "\n": " ",
}


def print_csv(file: IO[str], header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        print_csv(file, header, rows)


def markdown_table(rows: Table) -> str:
    def escaped(cell: str) -> str:
        cell = " ".join(cell.split()).replace("&", "&amp;").replace("<", "&lt;")
        return re.sub(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell)

    header, *body = (f"| {' | '.join(map(escaped, row))} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body]) + "\n"


def latex_table(rows: Table) -> str:
    escapes = str.maketrans(_LATEX)
    header, *body = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join([opening, header, r"\hline", *body, r"\end{tabular}"]) + "\n"


PREDICTION_HEADER = ("path", "label", "confidence")


def prediction_row(path: str, label: str, confidence: float) -> tuple[str, str, str]:
    return path, label, f"{confidence:.4f}"
