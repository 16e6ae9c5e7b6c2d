"""What the source-only network's clusters say about the target, and how the TAFE is taught it."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from subalign.core.arrays import softmax
from subalign.learning.clusters import follow_clusters
from subalign.settings import Settings
from subalign.tafe import review, teacher, training
from subalign.tafe.objective import Lesson
from subalign.tafe.recipe import choose_recipe
from subalign.tafe.teacher import prepare_lesson
from support import run_steps


def seen(sizes, lean=0):
    """Clear clusters, under a classifier that leans from the first class to the second."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    features = np.eye(16)[truth] + np.random.default_rng(0).normal(0, 0.1, (len(truth), 16))
    logits = 5 * features[:, : len(sizes)]
    logits[truth == 0, 1] += 5 * lean
    return features, logits, truth


def lesson_for(sizes, lean=0, source_margin=1, **keys):
    features, logits, truth = seen(sizes, lean)
    of_domain = {"target": logits, "source": source_margin * seen(sizes)[1]}
    learner = SimpleNamespace(
        classifier=SimpleNamespace(out_features=len(sizes)),
        observe=lambda domain, _: (torch.tensor(features), torch.tensor(of_domain[domain])),
    )
    recipe = choose_recipe(Settings().updated({"tafe.steps": 400, **keys}), "digits", 0, len(sizes))
    batches = {"review_batches": lambda: "target", "source_batches": lambda: "source"}
    return prepare_lesson(learner, SimpleNamespace(recipe=recipe, target=truth, **batches))


@pytest.mark.parametrize("sizes", [[100, 100, 100, 100], [200, 100, 30, 3], [200, 200, 0, 0]])
def test_a_cluster_that_straddles_a_boundary_is_made_whole_and_rare_classes_stay(sizes):
    features, logits, truth = seen(sizes, lean=0.9)
    assert (logits.argmax(1) != truth).sum() > 15
    labels = follow_clusters(softmax(logits), features).argmax(1)
    assert (labels != truth).sum() <= 2  # a row with no mutual neighbour keeps its label
    assert (labels == truth)[truth > 0].all()


@pytest.mark.parametrize("count", [1, 2, 9])
def test_identical_rows_keep_their_class(count):
    refined = follow_clusters(np.tile([0.3, 0.7], (count, 1)), np.zeros((count, 4)))
    assert refined == pytest.approx(np.tile([0.3, 0.7], (count, 1)))


@pytest.mark.parametrize(
    ("sizes", "keys", "shares"),
    [
        ([160, 120, 80, 40], {}, [0.4, 0.3, 0.2, 0.1]),
        ([110, 90, 100, 100], {}, [0.25] * 4),
        ([50] * 15 + [0], {}, [1 / 15] * 15 + [0]),
        ([160, 120, 80, 40], {"data.class_shares": "uniform"}, [0.25] * 4),
    ],
    ids=["uneven", "nearly equal", "one absent of many", "set to uniform"],
)
def test_the_shares_are_those_of_the_clusters(sizes, keys, shares):
    assert lesson_for(sizes, 0.9, **keys).shares.tolist() == pytest.approx(shares, abs=0.005)


def test_a_small_target_is_taught_to_the_end_and_the_paper_has_no_teacher():
    assert lesson_for([100] * 4).taught_until == 175
    assert lesson_for([20] * 4).taught_until == 400
    assert lesson_for([100] * 4, recipe="paper").guesses is None


def test_the_entropy_loss_is_dropped_for_overlapping_classes_unless_it_was_set():
    assert not lesson_for([100] * 4).drops_entropy
    assert lesson_for([100] * 4, source_margin=0.3).drops_entropy
    assert not lesson_for(
        [100] * 4, source_margin=0.3, **{"tafe.entropy_weight": 0.1}
    ).drops_entropy


def test_broad_clusters_of_many_classes_do_not_melt_together():
    truth = np.repeat(np.arange(30), 16)
    features = np.eye(128)[truth] + np.random.default_rng(0).normal(0, 0.25, (len(truth), 128))
    own = softmax(6 * features[:, :30])
    before, after = ((p.argmax(1) == truth).mean() for p in (own, follow_clusters(own, features)))
    assert after > before - 0.15 > 0.7


def test_the_tafe_learns_what_it_is_taught(tmp_path, digits, monkeypatch):
    def misleading(*arguments):
        real = prepare_lesson(*arguments)
        return Lesson(real.shares, real.guesses.roll(1, 1), real.taught_until)

    monkeypatch.setattr(training, "prepare_lesson", misleading)
    monkeypatch.setattr(review, "_COLLAPSED", 1)
    metrics = run_steps(tmp_path, *digits, {"tafe.steps": 120})[1]
    assert metrics["unaligned_accuracy"] < metrics["source_only_accuracy"] - 0.1


def test_an_absent_class_gets_no_part_of_a_wide_cluster():
    features, logits, truth = seen([200, 100, 100, 100, 100, 100, 0])
    features[:100, 10] += 1
    logits[:3, 6] += 6
    assert (follow_clusters(softmax(logits), features).argmax(1) == truth).all()


def test_an_unsure_teacher_gives_more_equal_shares_unless_a_class_looks_rare():
    def shares(sizes, doubt=0.02):
        own = torch.eye(4)[np.repeat(np.arange(4), sizes)] * (1 - 4 * doubt) + doubt
        return teacher._target_shares(own, own).tolist()

    assert shares([37, 25, 19, 19]) == pytest.approx([0.31, 0.25, 0.22, 0.22])
    assert shares([40, 25, 25, 10]) == pytest.approx([0.4, 0.25, 0.25, 0.1])
    assert shares([40, 25, 25, 10], 0.04) == pytest.approx([0.28, 0.25, 0.25, 0.22])
