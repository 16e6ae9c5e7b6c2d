"""The robustness suite. The defaults were set on the first half; the second only checks them."""

from collections.abc import Iterator

from subalign.benchmark.distortions import DISTORTIONS
from subalign.benchmark.suites import Cell, Pairs, Suite, task
from subalign.settings import Settings

_OFFICE, _SURF = "office31/{}", "office-caltech10-surf/{}"
_COLOURS = ("recoloured", "inverted")
_ON_ANY_DATA = [name for name in DISTORTIONS if name not in _COLOURS]

# Each distortion takes one pair of each list, in turn. The held-out half is one pair further on.
_PAIRS = [
    (_OFFICE, [("amazon", "webcam"), ("dslr", "amazon"), ("webcam", "dslr")]),
    (_SURF, [("amazon", "caltech"), ("webcam", "amazon"), ("caltech", "dslr"), ("dslr", "webcam")]),
    (_OFFICE, [("webcam", "amazon"), ("amazon", "dslr"), ("dslr", "webcam")]),
    (_SURF, [("caltech", "amazon"), ("amazon", "webcam"), ("dslr", "caltech"), ("webcam", "dslr")]),
]
_HELD_OUT_SEEDS = 1000  # added to the run's seed, so that the half has draws of its own
_DIGIT_CASES = {
    "development": [
        ("optdigits", "mnist5k", "target 10:1"),
        ("optdigits", "mnist5k", "target 100:1"),
        ("optdigits", "mnist5k", "two classes"),
        ("optdigits", "mnist5k", "inverted"),
        ("optdigits", "mnist5k", "20 images"),
        ("optdigits", "mnist5k", "five per class"),
        ("usps", "mnist", "recoloured"),
        ("mnist", "usps", "one class"),
        ("usps", "mnist", "source 100:1"),
        ("mnist", "usps", "10% wrong labels"),
        ("mnist5k", "optdigits", "100 images"),
        ("usps", "mnist", "20% unknown"),
        ("usps", "mnist", "target 10:1"),
        ("mnist", "usps", "target 100:1"),
        ("mnist5k", "optdigits", "two classes"),
        ("mnist", "usps", "inverted"),
        ("usps", "mnist", "100 images"),
        ("mnist", "usps", "five per class"),
        ("optdigits", "usps", "recoloured"),
        ("usps", "optdigits", "one class"),
        ("optdigits", "usps", "source 10:1"),
        ("usps", "mnist", "a third of the classes"),
        ("mnist", "usps", "no shift"),
        ("mnist5k", "optdigits", "20% unknown"),
    ],
    "held out": [
        ("optdigits", "usps", "no shift"),
        ("mnist", "usps", "target 10:1"),
        ("usps", "optdigits", "target 10:1"),
        ("usps", "mnist", "target 100:1"),
        ("optdigits", "usps", "target 100:1"),
        ("mnist", "usps", "source 10:1"),
        ("usps", "mnist5k", "source 10:1"),
        ("mnist5k", "optdigits", "source 100:1"),
        ("usps", "mnist", "one class"),
        ("optdigits", "mnist5k", "one class"),
        ("mnist", "usps", "two classes"),
        ("optdigits", "usps", "two classes"),
        ("mnist5k", "optdigits", "a third of the classes"),
        ("optdigits", "mnist", "a third of the classes"),
        ("usps", "mnist", "20 images"),
        ("mnist5k", "optdigits", "20 images"),
        ("mnist", "usps", "100 images"),
        ("optdigits", "mnist5k", "100 images"),
        ("usps", "optdigits", "five per class"),
        ("optdigits", "usps", "10% wrong labels"),
        ("mnist", "usps", "20% unknown"),
        ("optdigits", "mnist5k", "20% unknown"),
        ("mnist5k", "optdigits", "recoloured"),
        ("usps", "mnist", "inverted"),
    ],
}


def _cases(half: str) -> Iterator[tuple[str, str, str]]:
    for pattern, pairs in _PAIRS:
        for number, distortion in enumerate(_ON_ANY_DATA, half == "held out"):
            source, target = pairs[number % len(pairs)]
            yield pattern.format(source), pattern.format(target), distortion
    yield from _DIGIT_CASES[half]


def _cells(pairs: Pairs, base: Settings) -> Iterator[Cell]:
    cases = [(half, *case) for half in _DIGIT_CASES for case in _cases(half)]
    if pairs:
        cases = [("own", *pair, distortion) for pair in pairs for distortion in _ON_ANY_DATA]
    for half, source, target, distortion in cases:
        name, keys = task(source, target)
        family = f"{source.split('/')[0]} " if "/" in source else ""
        row = f"{half}: {family}{name}, {distortion}"
        offset = _HELD_OUT_SEEDS if half == "held out" else 0
        for column, metric in (
            ("source only", "source_only_accuracy"),
            ("default", "accuracy"),
            ("gain", "gain"),
        ):
            yield Cell(row, column, keys, metric, distortion, seed_offset=offset)


ROBUSTNESS = Suite([], _cells)
