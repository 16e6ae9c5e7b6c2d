"""One adaptation problem, and the quantities that its candidate solutions share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from subalign.alignment.class_space import ClassSpace, class_means
from subalign.alignment.predictor import Linear
from subalign.alignment.target_shares import TargetShares, estimate_shares
from subalign.core.arrays import Indices, Mask, Matrix, Vector
from subalign.core.rows import RowPair
from subalign.learning.probe import fit_probe
from subalign.settings import Settings

_ENOUGH_PER_CLASS = 12


@dataclass(frozen=True)
class Task:
    """`source` and `target` are in memory: of a large domain, they are a sample."""

    source: Matrix
    labels: Indices
    held_out: Mask  # source rows that no network was trained on
    class_count: int
    target: Matrix
    settings: Settings
    trained_classifier: Linear | None = None  # the TAFE's own, if it was trained
    drawn_from: RowPair | None = None

    @property
    def whole(self) -> RowPair:
        """Every row: those in memory, unless they are only a sample."""
        return self.unsampled or RowPair(self.source, self.labels, self.target)

    @property
    def unsampled(self) -> RowPair | None:
        """The domains, if they have rows that are not in memory."""
        full, held = self.drawn_from, len(self.source) + len(self.target)
        return full if full and len(full.source) + len(full.target) > held else None

    @property
    def is_small(self) -> bool:
        """Too few target rows per class for their clusters to be relied on."""
        return len(self.target) < _ENOUGH_PER_CLASS * self.class_count

    @cached_property
    def classifier(self) -> Linear:
        return self.trained_classifier or Linear(*fit_probe(self.source, self.labels))

    @cached_property
    def space(self) -> ClassSpace:
        return ClassSpace.build(self.source, self.labels, self.class_count, self.target)

    @cached_property
    def shares(self) -> TargetShares:
        if self.settings.estimates_shares:
            return estimate_shares(self.space)
        return TargetShares.uniform(self.class_count)

    @cached_property
    def shift(self) -> Vector:
        if self.settings.estimates_shares:
            centres = class_means(self.source, self.labels, self.class_count)
            return self.shares.shift(centres, self.target)
        return np.asarray(self.source.mean(0) - self.target.mean(0))

    @cached_property
    def without_held_out(self) -> "Task":
        """The same task, on which a method can be scored by the held-out source rows."""
        keep = ~self.held_out
        task = replace(
            self,
            source=self.source[keep],
            labels=self.labels[keep],
            held_out=self.held_out[keep],
            drawn_from=None,
        )
        vars(task)["shares"] = self.shares
        if "space" in vars(self):  # the embedding and the neighbours use no labels
            vars(task)["space"] = replace(
                self.space, source=self.space.source[keep], labels=task.labels
            )
        return task
