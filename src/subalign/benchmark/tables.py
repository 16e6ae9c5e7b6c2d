"""A suite's results as CSV, Markdown and LaTeX, and as a plot where they form a curve."""

from pathlib import Path

import numpy as np

from subalign.core.arrays import Vector
from subalign.core.storage import write_text
from subalign.core.text import latex_table, markdown_table, write_csv
from subalign.evaluation.figures import figure

Results = dict[tuple[str, str], Vector]  # (row, column) to the percentage for each seed
Published = dict[str, dict[str, float]]


def _axes(results: Results) -> tuple[list[str], list[str]]:
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*results, strict=True))
    return rows, columns


def _spread(values: Vector) -> float:
    return float(values.std(ddof=min(1, len(values) - 1)))


def write_tables(stem: Path, results: Results, published: Published, with_mean: bool) -> str:
    rows, columns = _axes(results)
    if with_mean and len(rows) > 1:
        means = {
            ("mean", c): np.mean([v for (_, k), v in results.items() if k == c], 0) for c in columns
        }
        results, rows = results | means, [*rows, "mean"]
    published = {f"published: {c}": f for c, f in published.items() if set(f) & set(rows)}

    seeds = len(next(iter(results.values())))
    measured = (
        [row, column, *np.round([v.mean(), _spread(v), v.min(), *v], 2).tolist()]
        for (row, column), v in results.items()
    )
    printed = (
        [row, column, figures[row], *[""] * (2 + seeds)]
        for column, figures in published.items()
        for row in rows
        if row in figures
    )
    header = ["task", "method", "mean", "sd", "worst", *(f"seed_{i}" for i in range(seeds))]
    write_csv(stem.with_suffix(".csv"), header, [*measured, *printed])

    def cell(values: Vector | None) -> str:
        if values is None:
            return "–"
        return f"{values.mean():.2f}" + (
            f" ± {_spread(values):.2f} ({values.min():.2f})" if seeds > 1 else ""
        )

    table = [["task", *columns, *published]] + [
        [
            row,
            *(cell(results.get((row, c))) for c in columns),
            *(str(f.get(row, "–")) for f in published.values()),
        ]
        for row in rows
    ]
    markdown = f"{markdown_table(table)}\nPercent: mean ± sd (worst) of {seeds} seed(s).\n"
    write_text(stem.with_suffix(".md"), markdown)
    write_text(stem.with_suffix(".tex"), latex_table(table))
    return markdown


def plot_curves(stem: Path, results: Results, x_label: str) -> None:
    rows, columns = _axes(results)
    with figure(stem.with_suffix(".png"), 5, 3.3) as canvas:
        axes = canvas.subplots()
        for row in rows:
            present = [column for column in columns if (row, column) in results]
            values = [results[row, column] for column in present]
            means, spreads = [v.mean() for v in values], [_spread(v) for v in values]
            axes.errorbar(present, means, spreads, fmt="o-", ms=4, capsize=3, label=row)
        axes.set(xlabel=x_label, ylabel="target accuracy (%)")
        axes.legend()
