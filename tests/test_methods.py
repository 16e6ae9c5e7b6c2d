"""Every combination of settings, and the default method's promises, on feature files."""

import itertools
import json
from typing import get_args

import numpy as np
import pytest

import subalign
from subalign import SubalignError
from subalign.core.text import prediction_row
from subalign.settings import Method
from support import blobs, fit, read_csv, run_steps

METHODS = (*get_args(Method), "auto")
CLASSIFIERS = ("linear", "nearest_neighbor")
SPLIT = {"subspace.dim": 4, "subspace.source_tolerance": 0.45, "subspace.target_tolerance": 0.5}


def choices(workspace):
    return json.loads((workspace.results / "selection.json").read_text())[0]


@pytest.mark.parametrize(
    ("method", "kind", "classifier"),
    list(itertools.product(METHODS, ("single", "multi"), CLASSIFIERS)),
)
def test_each_method_works_or_is_refused_and_predict_repeats_it(
    tmp_path, features, method, kind, classifier
):
    keys = SPLIT | {
        "align.method": method,
        "subspace.kind": kind,
        "align.classifier": classifier,
        "align.matching": "greedy" if classifier == "linear" else "transport",
        "align.guard": False,
        "align.self_training": method == "auto",
        "data.later_targets": [str(features[2])],
    }
    if kind == "multi" and method in ("gfk", "coral"):
        with pytest.raises(SubalignError, match=r"subspace\.kind=single"):
            run_steps(tmp_path, *features[:2], keys)
        return
    workspace, metrics = run_steps(tmp_path, *features[:2], keys)
    assert min(metrics["accuracy"], metrics["target_1"]["accuracy"]) > 0.5
    assert (metrics["gain"] == 0) or method != "none"
    if kind == "multi" and method not in ("none", "primary_only", "auto"):
        assert choices(workspace)["alignment"]["target_subspaces"] > 1
    model = subalign.load(workspace.model)
    for target, path in enumerate(
        (workspace.predictions, workspace.results / "predictions_target_1.csv")
    ):
        predicted = [prediction_row(*row) for row in model.predict(features[1 + target], target)]
        assert predicted == [tuple(row.values()) for row in read_csv(path)]


def test_auto_keys_are_chosen_by_score_and_set_keys_are_kept(tmp_path, features):
    record = choices(run_steps(tmp_path, *features[:2], {"align.method": "auto"})[0])
    best = max(record["candidates"], key=lambda row: row["score"])
    assert len({row["method"] for row in record["candidates"]}) == 6
    assert record["alignment"] | {"score": best["score"]} == best
    record = choices(
        run_steps(tmp_path, *features[:2], {"align.method": "sa", "subspace.dim": 3})[0]
    )
    assert [(row["method"], row["dim"]) for row in record["candidates"]] == [("sa", 3)]


def test_the_paper_recipe_has_no_extras(tmp_path, features):
    workspace, _ = run_steps(tmp_path, *features[:2], {"recipe": "paper"})
    record = choices(workspace)
    assert (record["chosen"], record["alignment"]["dim"], len(record["candidates"])) == (
        "aligned",
        32,
        1,
    )
    assert {
        row["before_adaptation"] for row in read_csv(workspace.results / "class_shares.csv")
    } == {"0.2"}


def test_a_dimension_above_the_rank_names_the_limit(tmp_path, features):
    with pytest.raises(SubalignError, match=r"subspace\.dim: 800 is above the limit of 32"):
        run_steps(tmp_path, *features[:2], {"subspace.dim": 800})


def test_a_share_of_the_target_is_used_and_all_of_it_is_scored(tmp_path, features):
    workspace, _ = run_steps(tmp_path, *features[:2], {"data.target_fraction": 0.2})
    assert np.load(workspace.features.target() / "features.npy").shape[0] == 30
    assert len(read_csv(workspace.predictions)) == 150


def test_the_default_beats_source_only_under_a_shift():
    source, target = blobs(400, noise=1.3), blobs(400, shift=1, seed=1, noise=1.3)
    baseline = fit(source, target, **{"align.method": "none"}).score(*target)
    assert fit(source, target).score(*target) > baseline + 0.05


@pytest.mark.parametrize("present", [1, 2, 4])
def test_absent_classes_are_found(present):
    source, (rows, labels) = blobs(600, 64, 12, noise=1.5), blobs(600, 64, 12, 0.3, 1, 1.5)
    target = rows[labels < present], labels[labels < present]
    model = fit(source, target)
    assert model.class_shares_[present:].sum() < 0.02
    assert model.score(*target) >= fit(source, target, **{"align.method": "none"}).score(*target)


@pytest.mark.parametrize("kind", ["single", "multi"])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: np.hstack([rows, np.full((len(rows), 40), 7.0)]),
        lambda rows: np.tile(rows, 20),
        lambda rows: rows * 1e6 + 1e7,
        lambda rows: rows * 1e-6,
    ],
    ids=["constant columns", "wider than long", "large", "small"],
)
def test_awkward_features(change, kind):
    source, target = (
        (change(rows), labels) for rows, labels in (blobs(), blobs(shift=0.3, seed=1))
    )
    assert fit(source, target, **{"subspace.kind": kind}).score(*target) > 0.9


@pytest.mark.parametrize(("count", "constant"), [(1, False), (2, False), (9, True)])
def test_a_degenerate_target_still_gives_a_whole_run(tmp_path, features, count, constant):
    rows, labels = blobs(count, seed=5)
    np.savez(tmp_path / "t.npz", rows=rows[:1].repeat(count, 0) if constant else rows)
    run = subalign.adapt(features[0], tmp_path / "t.npz", tmp_path / "out", {"sweep.trials": 1})
    assert read_csv(run.folder / "predictions.csv")[0]["label"] == str(labels[0])
