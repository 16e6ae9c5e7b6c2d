"""Each suite as a table of cells: the settings to run, and the metric to read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from subalign.benchmark.distortions import labels_of
from subalign.data.catalogue import ENTRIES
from subalign.data.labels import class_key, class_names
from subalign.data.readers import open_domain
from subalign.settings import Settings

Keys = Mapping[str, object]
Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Cell:
    """Cells that share a row and a column are averaged."""

    row: str
    column: str
    keys: Keys
    metric: str = "accuracy"
    distortion: str | None = None
    oracle: bool = False
    seed_offset: int = 0


@dataclass(frozen=True)
class Suite:
    pairs: Pairs
    cells: Callable[[Pairs, Settings], Iterator[Cell]]
    curve: str | None = None  # the label of the x axis, if columns form a curve


PAPER: Keys = {"recipe": "paper"}
_NEIGHBOR: Keys = {**PAPER, "align.classifier": "nearest_neighbor"}
_MULTI: Keys = {**_NEIGHBOR, "align.method": "sa", "subspace.kind": "multi"}
_OFFICE_CALTECH = (
    *("back_pack", "bike", "calculator", "headphones", "keyboard"),
    *("laptop_computer", "monitor", "mouse", "mug", "projector"),
)


def task(source: str, target: str) -> tuple[str, Keys]:
    short = [name.split("/")[-1] if name in ENTRIES else name for name in (source, target)]
    return " → ".join(short), {"data.source": source, "data.target": target}


def _every_pair(data_set: str) -> Pairs:
    return list(permutations([name for name in ENTRIES if name.startswith(f"{data_set}/")], 2))


def _grid(pairs: Pairs, columns: Mapping[str, tuple[Keys, str]]) -> Iterator[Cell]:
    for row, domains in (task(*pair) for pair in pairs):
        for column, (keys, metric) in columns.items():
            yield Cell(row, column, {**domains, **keys}, metric)


def _recipes(keys: Keys, paper_keys: Keys = PAPER) -> dict[str, tuple[Keys, str]]:
    return {
        "paper recipe: source only": ({**keys, **paper_keys}, "source_only_accuracy"),
        "paper recipe": ({**keys, **paper_keys}, "accuracy"),
        "default: source only": (keys, "source_only_accuracy"),
        "default": (keys, "accuracy"),
    }


def _standard(pairs: Pairs, base: Settings) -> Iterator[Cell]:
    return _grid(pairs, _recipes({}))


def _visda(pairs: Pairs, base: Settings) -> Iterator[Cell]:
    by_class = {
        "paper recipe: class mean": (PAPER, "mean_class_accuracy"),
        "default: class mean": ({}, "mean_class_accuracy"),
    }
    return _grid(pairs, _recipes({}) | by_class)


def _shallow(pairs: Pairs, base: Settings) -> Iterator[Cell]:
    methods = {"NA": "none", "GFK": "gfk", "SA": "sa", "SDA": "sda", "CORAL": "coral"}
    columns = {name: {**_NEIGHBOR, "align.method": method} for name, method in methods.items()}
    columns |= {
        "multi": dict(_MULTI),
        "multi, transport": {**_MULTI, "align.matching": "transport"},
    }
    yield from _grid(pairs, {name: (keys, "accuracy") for name, keys in columns.items()})
    for row, domains in (task(*pair) for pair in pairs):
        yield Cell(row, "oracle", {**domains, **_MULTI}, oracle=True)
    yield from _grid(
        pairs, {"default: source only": ({}, "source_only_accuracy"), "default": ({}, "accuracy")}
    )


def _ablation(pairs: Pairs, base: Settings) -> Iterator[Cell]:
    methods = ("none", "primary_only", "independent", "joint", "alternating")
    columns = {
        f"A{i} {m}": ({**PAPER, "align.method": m}, "accuracy") for i, m in enumerate(methods, 1)
    }
    return _grid(pairs, columns)


def _steps(pairs: Pairs, base: Settings) -> Iterator[Cell]:
    """What each step of the default method brings."""
    return _grid(
        pairs,
        {
            "source only": ({}, "source_only_accuracy"),
            "TAFE": ({}, "unaligned_accuracy"),
            "aligned": ({}, "aligned_accuracy"),
            "unguarded": ({"align.guard": False}, "accuracy"),
            "default": ({}, "accuracy"),
            "calibration error": ({}, "calibration_error"),
        },
    )


def _partial(pairs: Pairs, base: Settings) -> Iterator[Cell]:
    """The first 25 of 65 classes, or that share of them, or the ten of Office-Caltech."""
    for pair in pairs:
        names = sorted(class_names(labels_of(open_domain(pair[1], base.data, None))), key=class_key)
        present = names[: max(1, round(len(names) * 25 / 65))]
        if set(_OFFICE_CALTECH) < set(names):
            present = list(_OFFICE_CALTECH)
        keys = {"data.target_classes": present}
        yield from _grid([pair], _recipes(keys, {**PAPER, "data.class_shares": "estimated"}))


def _progressive(pairs: Pairs, base: Settings) -> Iterator[Cell]:
    """Source → first → target, averaged over every choice of the first target."""
    names = list(dict.fromkeys(name for pair in pairs for name in pair))
    for source, first, target in permutations(names, 3):
        row, direct = task(source, target)
        chain = {**PAPER, **task(source, first)[1], "data.later_targets": [target]}
        yield Cell(row, "no adaptation", chain, "target_1.previous_model_accuracy")
        yield Cell(row, "progressive", chain, "target_1.accuracy")
        yield Cell(row, "retraining", {**PAPER, **direct})


def _data_efficiency(pairs: Pairs, base: Settings) -> Iterator[Cell]:
    shares = {f"{p}%": {**PAPER, "data.target_fraction": p / 100} for p in (10, 30, 50, 70, 100)}
    return _grid(pairs, {column: (keys, "accuracy") for column, keys in shares.items()})


def _backbones(pairs: Pairs, base: Settings) -> Iterator[Cell]:
    for depth in (18, 34, 50, 101, 152):
        keys = {**PAPER, "tafe.backbone": f"resnet{depth}.tv_in1k"}
        for row, domains in (task(*pair) for pair in pairs):
            for suffix, metric in ((", source only", "source_only_accuracy"), ("", "accuracy")):
                yield Cell(row + suffix, f"resnet{depth}", {**domains, **keys}, metric)


SUITES = {
    "digits": Suite([("mnist", "usps"), ("usps", "mnist"), ("svhn", "mnist")], _standard),
    "imageclef": Suite(_every_pair("imageclef"), _standard),
    "visda": Suite(_every_pair("visda")[:1], _visda),
    "office-home": Suite(_every_pair("office-home"), _standard),
    "office31": Suite(_every_pair("office31"), _standard),
    "office-caltech10-surf": Suite(_every_pair("office-caltech10-surf"), _shallow),
    "office-caltech10-decaf": Suite(_every_pair("office-caltech10-decaf"), _shallow),
    "ablation": Suite(_every_pair("imageclef"), _ablation),
    "partial": Suite(_every_pair("office-home"), _partial),
    "progressive": Suite(_every_pair("office-home"), _progressive),
    "data-efficiency": Suite([("usps", "mnist")], _data_efficiency, "share of the target used"),
    "backbones": Suite(_every_pair("visda")[:1], _backbones, "backbone"),
    "steps": Suite(_every_pair("office31"), _steps),
}
