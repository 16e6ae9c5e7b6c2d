"""Running a suite."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import permutations
from operator import getitem
from pathlib import Path

import numpy as np
from filelock import FileLock

from subalign.benchmark.published import PUBLISHED
from subalign.benchmark.robustness import ROBUSTNESS
from subalign.benchmark.runner import Runner, data_key
from subalign.benchmark.suites import SUITES, Cell
from subalign.benchmark.tables import plot_curves, write_tables
from subalign.core.errors import SubalignError
from subalign.core.progress import say
from subalign.core.storage import remove
from subalign.settings import Settings

_SUITES = {**SUITES, "robustness": ROBUSTNESS}


def run_suite(
    name: str,
    out: Path,
    seeds: int,
    domains: Sequence[str],
    only: Sequence[str],
    overrides: Mapping[str, object],
) -> str:
    """Write the suite's tables to `out`, and return the Markdown one."""
    if name not in _SUITES:
        raise SubalignError(f"there is no suite {name!r}; use one of {', '.join(_SUITES)}")
    suite, base = _SUITES[name], Settings().updated({"data.root": ".", **overrides})
    pairs = list(permutations(domains, 2)) if domains else suite.pairs
    cells = [c for c in suite.cells(pairs, base) if all(t in f"{c.row} {c.column}" for t in only)]
    if not cells:
        raise SubalignError(
            "nothing to run: check --only, and give --domain two or more times "
            "(three for progressive)"
        )
    runs = [
        (cell, index, base.updated({**cell.keys, **overrides, "seed": seed + cell.seed_offset}))
        for cell in cells
        for index, seed in enumerate(range(base.seed, base.seed + seeds))
    ]

    def sharing_order(run: tuple[Cell, int, Settings]) -> tuple[object, ...]:
        cell, index, settings = run
        return data_key(settings, cell.distortion), settings.recipe, str(settings.tafe), index

    values: dict[tuple[str, str], list[list[float]]] = defaultdict(
        lambda: [[] for _ in range(seeds)]
    )
    work = out / ".subalign-benchmark"
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / "lock"):
        runner = Runner(work, work / "scratch")
        for done, (cell, index, settings) in enumerate(sorted(runs, key=sharing_order), 1):
            metrics = runner.metrics(settings, cell.distortion, cell.oracle)
            try:
                value = 100 * reduce(getitem, cell.metric.split("."), metrics)  # type: ignore[operator]
            except KeyError:
                raise SubalignError(f"{cell.row}: a benchmark needs labels on the target") from None
            values[cell.row, cell.column][index].append(value)
            say(
                f"[{done}/{len(runs)}] {cell.row}, {cell.column}, seed {settings.seed}: {value:.2f}"
            )
        remove(work / "scratch")

    results = {(c.row, c.column): np.mean(values[c.row, c.column], 1) for c in cells}
    if suite.curve:
        plot_curves(out / name, results, suite.curve)
    # Published rows are known by short names such as "amazon → dslr", which other sets share.
    published = PUBLISHED.get(name, {}) if set(pairs) <= set(suite.pairs) else {}
    if len({cell.row for cell in cells}) < len(suite.pairs):  # a published mean is over every pair
        published = {c: {r: v for r, v in f.items() if r != "mean"} for c, f in published.items()}
    return write_tables(out / name, results, published, with_mean=not suite.curve)
