"""What the guard lets through and what it sets aside."""

from dataclasses import replace

import numpy as np
import pytest

from subalign.alignment import evidence, guard, selection
from subalign.alignment.predictor import Predictor
from subalign.alignment.target_shares import TargetShares
from subalign.alignment.task import Task
from subalign.settings import Settings
from subalign.subspaces.candidates import fit_candidates
from support import blobs, fit

UNADAPTED = {"align.method": "none"}


def model(labels, score=0.5, classes=5):
    return guard.Candidate("aligned", None, np.eye(classes)[labels] * 0.5 + 0.1, score)


def task_for(rows, **known):
    task = Task(*blobs(500, 64, 5), np.zeros(500, bool), 5, rows, Settings())
    vars(task).update(known)
    return task


@pytest.fixture
def clusters():
    """A shifted target in clear clusters, its labels, and those with scattered errors."""
    rows, truth = blobs(500, 64, 5, 1, 1)
    return rows, truth, np.where(np.arange(500) >= 450, (truth + 1) % 5, truth)


def test_support_is_the_rise_in_agreement_less_the_discounts():
    nearest = np.array([[1, 2], [0, 2], [0, 1], [0, 4], [3, 5], [3, 4]])
    before, after = model([0, 0, 0, 0, 1, 1]), model([0, 0, 0, 1, 1, 1])
    found = evidence.support(after.labels, before.probabilities, nearest)
    assert found == pytest.approx(0.5 - 0.5 - 0.5)
    before, after = model([0, 0, 1, 1, 1, 1]), model([0, 0, 0, 1, 1, 1])
    found = evidence.support(after.labels, before.probabilities, nearest)
    assert found == pytest.approx(1 - 0 - 0.5 - 0.3 / 3)


def test_the_round_trip_counts_the_classes_whose_cluster_has_the_right_label(clusters):
    rows, truth, _ = clusters
    space = task_for(rows).space
    swapped, merged = np.array([1, 0, 2, 3, 4])[truth], np.minimum(truth, 3)
    trips = [evidence.round_trip(space, labels) for labels in (truth, merged, swapped, 0 * truth)]
    assert trips == pytest.approx([1, 0.75, 0.5, 0], abs=0.03)


def test_self_training_may_move_a_whole_cluster_only_to_its_own_class(clusters):
    rows, truth, _ = clusters
    task, swapped = task_for(rows), np.array([1, 0, 2, 3, 4])[truth]

    def objection(before, after, stage="self_trained", task=task, score=0.5):
        candidate = replace(model(after, score), stage=stage)
        return guard.Guard(task, model(before, score)).against_unaligned(candidate, 0.3)

    assert objection(swapped, truth) is None
    assert objection(truth, swapped)
    assert objection(swapped, truth, stage="aligned")
    assert objection(swapped, truth, score=0.2)
    merged = replace(model(np.minimum(truth, 3), 0.62), stage="self_trained")
    assert guard.Guard(task, model(truth)).against_unaligned(merged, 0.3)
    assert objection(swapped, truth, task=replace(task, trained_classifier=task.classifier))


def test_a_far_better_score_is_not_enough_for_clusters_with_the_wrong_labels(clusters):
    rows, truth, _ = clusters
    piled, rotated = model(np.minimum(truth, 2), 0.5), model((truth + 1) % 5, 0.9)
    assert guard.Guard(task_for(rows), piled).against_unaligned(rotated, 0.2)
    two_swapped = model(np.array([1, 0, 2, 3, 4])[truth], 0.9)
    assert guard.Guard(task_for(rows), model(truth, 0.5)).against_unaligned(two_swapped, 0.2)


def test_classes_are_not_dropped_under_a_shift_that_dwarfs_them(clusters):
    rows, truth, noisy = clusters
    partial = TargetShares(np.array([0.2, 0.2, 0.6, 0, 0]), 0.5, 1)
    near, far = task_for(rows, shares=partial), task_for(rows + 6, shares=partial)
    assert evidence.shift_beyond_classes(task_for(blobs(500, 64)[0][::5]).space) < 0.05
    assert guard.Guard(near, model(noisy)).against_unaligned(model(truth), 0.2) is None
    assert "too large" in guard.Guard(far, model(noisy)).against_unaligned(model(truth), 0.2)


def test_mending_scattered_errors_passes_and_moving_a_cluster_does_not(clusters):
    rows, truth, noisy = clusters
    task = task_for(rows)
    assert guard.Guard(task, model(noisy)).against_unaligned(model(truth), 0.4) is None
    merged = model(np.where(truth == 4, 3, truth))
    assert "bear that out" in guard.Guard(task, model(truth)).against_unaligned(merged, 0.05)
    assert "less well" in guard.Guard(task, model(noisy)).against_unaligned(model(truth, 0.4), 0.4)


def test_a_far_better_score_needs_no_support_unless_classes_look_absent(clusters):
    rows, truth, _ = clusters
    piled, spread = model(np.minimum(truth, 2), 0.5), model(truth, 0.8)
    assert guard.Guard(task_for(rows), piled).against_unaligned(spread, 0.2) is None
    assert guard.Guard(task_for(rows), piled).against_unaligned(replace(spread, score=0.7), 0.2)
    partial = task_for(rows, shares=TargetShares(np.array([0.2, 0.2, 0.6, 0, 0]), 0.5, 1))
    assert guard.Guard(partial, piled).against_unaligned(spread, 0.2)


@pytest.mark.parametrize(("evenness", "passes"), [(1, True), (0.8, False)])
def test_a_tafe_on_an_uneven_target_is_judged_by_the_source_only_features(
    clusters, evenness, passes
):
    rows, truth, noisy = clusters
    own_clusters = np.eye(64, dtype="f4")[noisy] + rows / 1000
    task = task_for(own_clusters)
    task = replace(task, trained_classifier=task.classifier)
    vars(task)["shares"] = TargetShares(np.full(5, 0.2), evenness, 0)
    judge = guard.Guard(task, model(noisy))
    assert (judge.against_source_only(model(noisy), model(truth), rows) is None) == passes
    assert judge.against_source_only(model(truth), model(noisy), rows) is None


def test_with_no_shift_a_tafe_needs_the_support_of_the_source_only_features():
    rows, truth = blobs(500, 64, 5, seed=1)
    noisy, task = np.where(np.arange(500) >= 450, (truth + 1) % 5, truth), task_for(rows)
    judge = guard.Guard(replace(task, trained_classifier=task.classifier), model(noisy))
    assert judge.against_source_only(model(noisy), model(truth), rows)


def test_a_harmful_self_trained_model_is_set_aside(monkeypatch):
    real = selection.self_train

    def harmful(*arguments):
        head = real(*arguments)
        return replace(head, centres=[10 * np.roll(c, 1, 0) for c in head.centres])

    monkeypatch.setattr(selection, "self_train", harmful)
    source, target, keys = blobs(), blobs(shift=0.3, seed=1), {"align.self_training": True}
    assert fit(source, target, **keys, **{"align.guard": False}).score(*target) < 0.3
    guarded = fit(source, target, **keys)
    assert "overturns" in guarded.adaptation_.record["objections"]["self_trained"]
    assert guarded.score(*target) > 0.9


def test_a_harmful_network_gives_way_to_the_source_only_one():
    source, (rows, truth) = blobs(), blobs(shift=0.3, seed=1)
    task = Task(*source, np.zeros(len(rows), bool), 5, rows, Settings())
    baseline = selection.Baseline(Predictor(task.classifier, source_only_network=True), rows)
    task = replace(task, target=np.roll(rows, 1, 0), trained_classifier=task.classifier)
    pairs = fit_candidates(task.source, task.target, 5, task.settings)
    final = selection.adapt_target(task, pairs, baseline).final
    assert final is baseline.predictor
    assert (final.probabilities(rows).argmax(1) == truth).mean() > 0.9


@pytest.mark.parametrize(
    ("count", "present", "classifier_weight"),
    [(600, 12, 0.22), (60, 12, 1), (600, 4, 0.22), (600, 8, 1)],
    ids=["large", "small", "partial", "some classes look absent"],
)
def test_self_training_counts_for_less_where_the_classes_are_in_doubt(
    count, present, classifier_weight
):
    source, (rows, labels) = blobs(600, 64, 12), blobs(count, 64, 12, 0.3, 1)
    target = rows[labels < present], labels[labels < present]
    fitted = fit(source, target, **{"align.self_training": True, "align.guard": False})
    assert fitted.adaptation_.final.self_trained.classifier_weight == classifier_weight


def test_a_shift_that_piles_the_target_into_few_classes_is_undone():
    source, (rows, labels) = blobs(600, 64, 12), blobs(600, 64, 12, 0.3, 1)
    target = rows + 1.2 * source[0][source[1] == 0].mean(0), labels
    assert fit(source, target, **UNADAPTED).score(*target) < 0.4
    assert fit(source, target).score(*target) > 0.95


def test_a_few_rows_are_not_aligned():
    source, target = blobs(600, 64, 12, noise=2), blobs(14, 64, 12, 0.2, 1, 2)
    record = fit(source, target, **{"align.self_training": False}).adaptation_.record
    assert record["chosen"] == "source_only"


def test_with_no_shift_the_default_keeps_to_source_only():
    source, target = blobs(500, noise=3), blobs(500, seed=1, noise=3)
    baseline = fit(source, target, **UNADAPTED)
    assert (fit(source, target).predict(target[0]) != baseline.predict(target[0])).mean() <= 0.01
