"""What can be measured without target labels, for the guard to weigh."""

import numpy as np
from scipy import linalg

from subalign.alignment.class_space import ClassSpace, class_means
from subalign.alignment.predictor import Predictor
from subalign.alignment.task import Task
from subalign.core.arrays import Indices, Matrix, sample_indices, unit_rows
from subalign.learning.neighbours import nearest_rows
from subalign.learning.shares import overturned

_FEW_CHANGES, _SURE_CHANGES = 0.5, 0.3  # discounts on the support
_COMPONENTS = 128
_MIXING_SAMPLE = 1000
_NEARLY = 0.95
_FEWEST_HELD_OUT = 5


def support(labels: Indices, before: Matrix, nearest: Indices) -> float:
    """How much more often a relabelled row agrees with its neighbours than it did `before`.

    Mending scattered errors scores high, and moving whole clusters near 0. Few changes, and
    changes to sure predictions, are discounted.
    """
    earlier = before.argmax(1)
    changed = np.flatnonzero(labels != earlier)
    now, then = (
        (each[nearest[changed]] == each[changed, None]).mean() for each in (labels, earlier)
    )
    discount = _FEW_CHANGES / np.sqrt(len(changed)) + _SURE_CHANGES * overturned(before, labels)
    return float(now - then - discount)


def round_trip(space: ClassSpace, labels: Indices) -> float:
    """How well the target's class centres, by these `labels`, classify the labelled source.

    0 is chance, and 1 is as well as the source's own centres do. Unlike the support, it tells a
    cluster with the right label from one with a wrong label.
    """
    source, target = space.source[:, :_COMPONENTS], space.target[:, :_COMPONENTS]
    count, present = space.class_count, np.unique(labels)
    own = class_means(source, space.labels, count)
    found = class_means(target, labels, count)[present]
    found += own[present].mean(0) - found.mean(0)

    def above_chance(centres: Matrix, classes: Indices) -> float:
        guessed = classes[(2 * source @ centres.T - (centres**2).sum(1)).argmax(1)]
        right = (guessed == space.labels).astype(float)[:, None]
        return float(class_means(right, space.labels, count).mean() - 1 / count)

    best = above_chance(own, np.arange(count))
    return above_chance(found, present) / best if best > 0 else 0.0


def shift_beyond_classes(space: ClassSpace) -> float:
    """The squared shift that no mix of classes explains, over the classes' own squared spread."""
    centres = class_means(space.source[:, :_COMPONENTS], space.labels, space.class_count)
    shift = space.target[:, :_COMPONENTS].mean(0) - centres.mean(0)
    centres -= centres.mean(0)
    span = linalg.orth(centres[1:].T)
    unexplained = shift - span @ (shift @ span)
    return float(unexplained @ unexplained / max((centres**2).sum(1).mean(), 1e-12))


def domains_mix(task: Task) -> bool:
    """A two-sample test: with no shift, a row's nearest neighbour is as likely from either side."""
    count = min(len(task.source), len(task.target), _MIXING_SAMPLE)
    sides = [
        rows[sample_indices(len(rows), count, 0)] for rows in (task.space.source, task.space.target)
    ]
    nearest = nearest_rows(unit_rows(np.concatenate(sides)), 1)
    from_source = (nearest < count).reshape(2, count).mean(1)
    return bool(np.abs(from_source - 0.5).max() < 0.03 + 1 / np.sqrt(count))


def is_already_solved(task: Task) -> bool:
    """Nearly always right on unseen source rows, and about as sure on the target."""
    if task.held_out.sum() < _FEWEST_HELD_OUT:
        return False
    classifier = Predictor(task.without_held_out.classifier)
    on_target, on_source = map(classifier.probabilities, (task.target, task.source[task.held_out]))
    right = (on_source.argmax(1) == task.labels[task.held_out]).mean()
    return bool(right >= _NEARLY and on_target.max(1).mean() >= _NEARLY * on_source.max(1).mean())
