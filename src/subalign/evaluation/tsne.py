"""t-SNE of both domains before and after adaptation (deep paper, Fig. 5)."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE

from subalign.alignment.predictor import Predictor
from subalign.core.arrays import Indices, Matrix, stratified_indices
from subalign.core.domains import StoredDomain
from subalign.core.text import write_csv
from subalign.core.workspace import Workspace
from subalign.evaluation.figures import GREY, figure
from subalign.evaluation.metrics import predict
from subalign.evaluation.step import scored_target
from subalign.model import load
from subalign.settings import Settings
from subalign.subspaces.basis import fit_basis

_PER_DOMAIN = 400
_COMPONENTS = 50
_MOST_IN_LEGEND = 20
_MARKERS = {"source": "o", "target": "x"}


def plot_tsne(workspace: Workspace, settings: Settings) -> None:
    model = load(workspace.model)
    adaptation, source = model.targets[0], StoredDomain(workspace.features.source)
    target, answers = scored_target(workspace, model, 0)
    labelled = bool((answers.labels >= 0).all())
    classes = answers.labels if labelled else predict(model.predictor(0), target).labels
    source_rows = stratified_indices(source.labels, _PER_DOMAIN, settings.seed)
    target_rows = stratified_indices(classes, _PER_DOMAIN, settings.seed)

    def embed(for_source: Predictor, for_target: Predictor) -> Matrix:
        parts = [
            _seen_by(for_source, source, source_rows),
            _seen_by(for_target, target, target_rows),
        ]
        return _tsne(np.concatenate(parts), settings.seed)

    final = adaptation.final
    panels = {
        "before": embed(adaptation.source_only, adaptation.source_only),
        "after": embed(final.for_source(adaptation.source_mapping), final),
    }
    colours = np.concatenate([source.labels[source_rows], classes[target_rows]])
    domains = np.repeat(list(_MARKERS), [len(source_rows), len(target_rows)])
    names = [*model.classes, *answers.unknown_classes]
    write_csv(
        workspace.plots / "tsne.csv",
        ("panel", "domain", "class", "x", "y"),
        (
            (panel, str(domain), names[colour], f"{x:.2f}", f"{y:.2f}")
            for panel, points in panels.items()
            for domain, colour, (x, y) in zip(domains, colours, points, strict=True)
        ),
    )
    _draw(workspace.plots / "tsne.png", panels, colours, domains, names, labelled)


def _seen_by(predictor: Predictor, domain: StoredDomain, rows: Indices) -> Matrix:
    """The rows in the space in which `predictor` tells the classes apart."""
    features, head = domain.features_of(predictor.source_only_network)[rows], predictor.self_trained
    seen = head.projections[0](head.embedding(features)) if head else predictor.mapping(features)
    return np.asarray(seen)


def _tsne(rows: Matrix, seed: int) -> Matrix:
    basis = fit_basis(rows, _COMPONENTS)
    reduced = (rows - basis.mean) @ basis.vectors
    start = np.resize(reduced.T, (2, len(rows))).T
    start = 1e-4 * start / (start.std() + 1e-30) + np.random.default_rng(seed).normal(
        0, 1e-6, start.shape
    )
    perplexity = min(30.0, (len(rows) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, init=start, max_iter=500, angle=0.8)
    return np.asarray(tsne.fit_transform(reduced))


def _draw(
    path: Path,
    panels: dict[str, Matrix],
    colours: Indices,
    domains: Any,
    names: list[str],
    labelled: bool,
) -> None:
    if len(names) <= _MOST_IN_LEGEND:
        palette = mpl.colormaps["tab10" if len(names) <= 10 else "tab20"](np.arange(len(names)))
    else:
        palette = mpl.colormaps["turbo"](np.linspace(0, 1, len(names)))
    with figure(path, 8, 3.8) as canvas:
        for axes, (panel, points) in zip(canvas.subplots(1, 2), panels.items(), strict=True):
            source, target = domains == "source", domains == "target"
            axes.scatter(
                *points[source].T,
                14,
                facecolors="none",
                edgecolors=palette[colours[source]],
                lw=0.7,
            )
            axes.scatter(*points[target].T, 12, palette[colours[target]], marker="x", lw=0.8)
            axes.set(title=f"{panel.capitalize()} adaptation", xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color="#cccccc")
        handles = [
            Line2D([], [], ls="", marker=m, color=GREY, mfc="none") for m in _MARKERS.values()
        ]
        labels = ["source", "target" if labelled else "target, by prediction"]
        if len(names) <= _MOST_IN_LEGEND:
            handles += [Line2D([], [], ls="", marker="s", color=colour) for colour in palette]
            labels += [name[:24] for name in names]
        canvas.legend(handles, labels, loc="outside right center", fontsize=8, labelspacing=0.3)
