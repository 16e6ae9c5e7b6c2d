"""Accuracy against subspace dimension (deep paper, Fig. 7), before self-training."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from subalign.alignment.methods import WITHOUT_SUBSPACES, align_once
from subalign.alignment.predictor import Predictor
from subalign.alignment.progressive import first_task
from subalign.alignment.scores import ClusterAgreement
from subalign.alignment.task import Task
from subalign.core.arrays import Matrix, sample_indices, stratified_indices
from subalign.core.domains import StoredDomain
from subalign.core.errors import SubalignError
from subalign.core.progress import progress
from subalign.core.text import write_csv
from subalign.core.workspace import Workspace
from subalign.data.answers import Answers
from subalign.evaluation.figures import BLUE, GREY, figure
from subalign.evaluation.metrics import accuracy
from subalign.evaluation.step import scored_target
from subalign.model import load
from subalign.settings import Settings
from subalign.subspaces.basis import largest_dim
from subalign.subspaces.candidates import DEEP_PAPER_DIM, fit_pairs

_POINTS = 6
_TRIAL_SHARE = 0.8
_SAMPLE = 5000
_INLIER_SHARES = (0.8,)  # one union per dimension, where a tolerance is `auto`


def sweep_dimensions(workspace: Workspace, settings: Settings) -> None:
    model, features = load(workspace.model), workspace.features
    source, target = StoredDomain(features.source), StoredDomain(features.target())
    task = _sampled(first_task(source, target, model.tafe, model.settings))
    method = model.targets[0].record["alignment"]["method"]
    method = "alternating" if method in WITHOUT_SUBSPACES else method
    measure, score = _scorer(task, *scored_target(workspace, model, 0))

    def resample(rows: Matrix, trial: int) -> Matrix:
        return rows[sample_indices(len(rows), max(2, int(_TRIAL_SHARE * len(rows))), trial)]

    limit = min(largest_dim(resample(rows, 0)) for rows in (task.source, task.target))
    dims, trials = _dims(settings.sweep.dims, limit), settings.sweep.trials
    scores = np.zeros((len(dims), trials))
    # Any value but `auto` keeps the dimensions as they are given.
    fixed = model.settings.updated({"subspace.dim": limit})
    with progress("dimension sweep", scores.size) as advance:
        for trial in range(trials):
            seed = settings.seed + trial
            domains = resample(task.source, seed), resample(task.target, seed)
            pairs = fit_pairs(*domains, dims, fixed, _INLIER_SHARES)
            for row, pair in enumerate({pair.dim: pair for pair in pairs}.values()):
                scores[row, trial] = score(align_once(task, method, pair, seed).predictor)
                advance(1)

    mean, spread = scores.mean(1), scores.std(1, ddof=min(1, trials - 1))
    header = ["dim", "measure", "mean", "sd", *(f"trial_{trial}" for trial in range(trials))]
    table = np.column_stack([mean, spread, scores]).round(5).tolist()
    rows = ([dim, measure, *values] for dim, values in zip(dims, table, strict=True))
    write_csv(workspace.plots / "dimension_sweep.csv", header, rows)
    with figure(workspace.plots / "dimension_sweep.png", 4.6, 3.1) as canvas:
        axes = canvas.subplots()
        axes.fill_between(dims, mean - spread, mean + spread, color=BLUE, alpha=0.2, lw=0)
        axes.errorbar(
            dims,
            mean,
            spread,
            fmt="o-",
            color=BLUE,
            ms=3,
            capsize=3,
            label=f"{method}: mean ± sd of {trials} trials",
        )
        axes.axhline(
            score(model.targets[0].unaligned), color=GREY, ls="--", lw=1, label="unaligned"
        )
        axes.set(xscale="log", xlabel="subspace dimension", ylabel=f"target {measure}")
        axes.set_xticks(dims, [str(dim) for dim in dims])
        axes.minorticks_off()
        axes.legend()


def _sampled(task: Task) -> Task:
    kept = stratified_indices(task.labels, _SAMPLE, 0)
    return replace(
        task,
        source=task.source[kept],
        labels=task.labels[kept],
        held_out=task.held_out[kept],
        target=task.target[sample_indices(len(task.target), _SAMPLE, 0)],
        drawn_from=None,
    )


def _dims(wanted: list[int], limit: int) -> list[int]:
    if wanted and max(wanted) > limit:
        raise SubalignError(
            f"sweep.dims: {max(wanted)} is above the limit of {limit} for this data"
        )
    spaced = np.geomspace(min(4, max(1, limit // 4)), min(limit, DEEP_PAPER_DIM), _POINTS)
    return sorted(set(wanted or spaced.round().astype(int).tolist()))


def _scorer(
    task: Task, scored: StoredDomain, answers: Answers
) -> tuple[str, Callable[[Predictor], float]]:
    known = np.flatnonzero(answers.labels >= 0)
    if not len(known):
        return "label-free score", ClusterAgreement(task).of
    known = known[stratified_indices(answers.labels[known], _SAMPLE, 0)]
    rows, truth = scored.features[known], answers.labels[known]
    return "accuracy", lambda predictor: accuracy(predictor.probabilities(rows).argmax(1), truth)
