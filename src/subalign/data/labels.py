"""Class names: how they are compared, ordered and matched between domains."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from subalign.core.arrays import Indices
from subalign.core.errors import SubalignError
from subalign.core.progress import say

UNLABELLED = -1
_NO_LABEL = {"", "-1", "?", "-", "nan", "na", "n/a", "#n/a", "null", "unlabelled", "unlabeled"}


def label_text(value: object) -> str:
    """A label as text, so that 3, 3.0 and "3" name one class."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text.strip())


def class_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def natural_key(name: str) -> list[tuple[int, str]]:
    """Orders "2" before "10"."""
    parts = re.split(r"([0-9]+)", class_key(name))
    return [(len(part.lstrip("0")), part) if i % 2 else (0, part) for i, part in enumerate(parts)]


def class_names(labels: Iterable[str]) -> list[str]:
    spelling = {class_key(label): label for label in sorted(set(labels), reverse=True)}
    names = (unicodedata.normalize("NFC", label) for key, label in spelling.items() if key)
    return sorted(names, key=natural_key)


def source_classes(labels: Iterable[str]) -> list[str]:
    names = class_names(labels)
    if sorted(names) == ["-1", "1"]:  # the usual coding of two classes, not a missing label
        return names
    return [name for name in names if class_key(name) not in _NO_LABEL]


def encode(labels: Sequence[str], classes: Sequence[str]) -> Indices:
    position = {class_key(name): i for i, name in enumerate(classes)}
    codes = {label: position.get(class_key(label), UNLABELLED) for label in set(labels)}
    return np.fromiter((codes[label] for label in labels), np.int64, len(labels))


def match_target(
    origin: str, labels: Sequence[str], classes: Sequence[str]
) -> tuple[Indices, list[str]]:
    """Label codes, and the target's classes that the source lacks (coded after the source's)."""
    known = {class_key(name) for name in classes}
    found = class_names(labels)
    unknown = [name for name in found if class_key(name) not in known | _NO_LABEL]
    shared = [name for name in found if class_key(name) in known]
    refuse_shifted_numbering(origin, [*shared, *unknown], classes)
    if unknown and not shared:
        say(f"{origin}: no label names a source class, so it is treated as unlabelled")
        unknown = []
    elif unknown:
        say(f"{origin}: the source lacks {', '.join(unknown)}; those samples count as errors")
    return encode(labels, [*classes, *unknown]), unknown


def refuse_shifted_numbering(origin: str, found: Sequence[str], classes: Sequence[str]) -> None:
    from_zero = {str(i) for i in range(len(classes))}
    from_one = {str(i + 1) for i in range(len(classes))}
    if (set(classes), set(found)) in ((from_zero, from_one), (from_one, from_zero)):
        raise SubalignError(
            f"{origin}: one domain counts its labels from 0 and the other from 1. "
            "Classes are matched by name, so number both alike"
        )
