"""Hard cases made from a labelled pair of domains. Labels shape the case, never the method."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from subalign.core.arrays import Indices
from subalign.core.errors import SubalignError
from subalign.core.rows import chunks
from subalign.data.feature_arrays import array_listing
from subalign.data.labels import class_names, encode
from subalign.data.listing import FeatureListing, ImageListing, Listing

_LARGEST_DOMAIN = 8000  # keeps a digit case to the shortest training run

Pair = tuple[Listing, Listing]


def labels_of(domain: Listing) -> list[str]:
    if isinstance(domain, ImageListing):
        return domain.labels
    return [label for block in domain.blocks() for label in block.labels]


def _select(domain: Listing, keep: Indices, labels: list[str] | None = None) -> Listing:
    labels = labels or labels_of(domain)
    if isinstance(domain, FeatureListing):
        rows = np.concatenate([block.values for block in domain.blocks()])[keep]
        return array_listing(
            domain.origin, domain.width, lambda: chunks(rows), np.array(labels)[keep]
        )
    return replace(domain, labels=labels, test=None).subset(keep)


class _Case:
    def __init__(self, source: Listing, target: Listing, rng: Generator) -> None:
        self.source, self.target = (
            _select(domain, rng.permutation(len(labels_of(domain)))[:_LARGEST_DOMAIN])
            for domain in (source, target)
        )
        self.rng = rng
        self.classes = rng.permutation(class_names(labels_of(source))).tolist()

    def _per_class(self, domain: Listing, quota: Callable[[int, int], float]) -> Listing:
        codes = encode(labels_of(domain), self.classes)
        members = [np.flatnonzero(codes == rank) for rank in range(len(self.classes))]
        kept = [rows[: round(quota(rank, len(rows)))] for rank, rows in enumerate(members)]
        return _select(domain, np.concatenate(kept))

    def _skewed(self, domain: Listing, ratio: int) -> Listing:
        shares = np.geomspace(1, 1 / ratio, len(self.classes))
        return self._per_class(domain, lambda rank, size: max(1, size * shares[rank]))

    def _first_classes(self, domain: Listing, count: int) -> Listing:
        return self._per_class(domain, lambda rank, size: size if rank < count else 0)

    def skewed_target(self, ratio: int) -> Pair:
        return self.source, self._skewed(self.target, ratio)

    def skewed_source(self, ratio: int) -> Pair:
        return self._skewed(self.source, ratio), self.target

    def few_classes(self, count: int) -> Pair:
        return self.source, self._first_classes(self.target, count)

    def small_target(self, size: int) -> Pair:
        return self.source, _select(self.target, np.arange(size))

    def small_source(self, per_class: int) -> Pair:
        return self._per_class(self.source, lambda *_: per_class), self.target

    def no_shift(self) -> Pair:
        first, second = np.array_split(np.arange(len(labels_of(self.target))), 2)
        return _select(self.target, first), _select(self.target, second)

    def wrong_labels(self, share: float) -> Pair:
        codes, count = encode(labels_of(self.source), self.classes), len(self.classes)
        wrong = self.rng.random(len(codes)) < share
        codes = (codes + wrong * self.rng.integers(1, count, len(codes))) % count
        labels = [self.classes[code] for code in codes]
        return _select(self.source, np.arange(len(codes)), labels), self.target

    def unknown_classes(self, share: float) -> Pair:
        return self._first_classes(self.source, round(len(self.classes) * (1 - share))), self.target

    def repainted(self, at_random: bool) -> Pair:
        target = self.target
        if not isinstance(target, ImageListing) or not isinstance(target.images, np.ndarray):
            raise SubalignError("only the catalogue's grey digits can be recoloured")
        ink = target.images[..., None] / 255
        paper = self.rng.random((len(ink), 1, 1, 3)) if at_random else np.ones(3)
        pen = (paper + 0.5) % 1 if at_random else np.zeros(3)
        pixels = (255 * (paper + (pen - paper) * ink)).round().astype(np.uint8)
        return self.source, replace(target, images=pixels)


DISTORTIONS: dict[str, Callable[[_Case], Pair]] = {
    "no shift": _Case.no_shift,
    "target 10:1": lambda case: case.skewed_target(10),
    "target 100:1": lambda case: case.skewed_target(100),
    "source 10:1": lambda case: case.skewed_source(10),
    "source 100:1": lambda case: case.skewed_source(100),
    "one class": lambda case: case.few_classes(1),
    "two classes": lambda case: case.few_classes(2),
    "a third of the classes": lambda case: case.few_classes(len(case.classes) // 3),
    "20 images": lambda case: case.small_target(20),
    "100 images": lambda case: case.small_target(100),
    "five per class": lambda case: case.small_source(5),
    "10% wrong labels": lambda case: case.wrong_labels(0.1),
    "20% unknown": lambda case: case.unknown_classes(0.2),
    "recoloured": lambda case: case.repainted(at_random=True),
    "inverted": lambda case: case.repainted(at_random=False),
}


def distort(name: str, source: Listing, target: Listing, seed: int) -> Pair:
    rng = np.random.default_rng([seed, *name.encode()])
    return DISTORTIONS[name](_Case(source, target, rng))
