"""Algorithm 1 of the deep paper, beside the source-only network that it is measured against."""

import time
from collections.abc import Iterator
from dataclasses import replace

import torch

from subalign.core.errors import SubalignError
from subalign.core.progress import progress, say
from subalign.tafe import distributed
from subalign.tafe.checkpoints import Checkpoints
from subalign.tafe.learner import Learner, State, nested, section
from subalign.tafe.objective import Lesson, Objective
from subalign.tafe.review import collapse_note, review
from subalign.tafe.spec import SOURCE_ONLY, TAFE
from subalign.tafe.teacher import prepare_lesson

_REVIEWS = 4
_SECONDS_BETWEEN_SAVES = 5
_LARGEST_SHARE_SPENT_SAVING = 0.02


class Trainer:
    def __init__(self, learner: Learner, objective: Objective, checkpoints: Checkpoints) -> None:
        self._learner, self._objective, self._checkpoints = learner, objective, checkpoints
        self._recipe = objective.recipe
        self._next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
        self.notes: list[str] = []

    def networks(self) -> Iterator[str]:
        """Train each network in turn, leaving it in the learner, and yield its name."""
        fork, end = self._recipe.warm_up_steps, self._recipe.steps
        self._train("warm_up", range(fork), None)
        shared = self._learner.state()
        self._train(SOURCE_ONLY, range(fork, end), None)
        yield SOURCE_ONLY
        lesson = prepare_lesson(self._learner, self._objective)
        self._learner.restore(shared)
        self._train(TAFE, range(fork, end), lesson)
        yield TAFE

    def _train(self, phase: str, steps: range, lesson: Lesson | None) -> None:
        if not steps:
            return
        start, watch = self._resume(phase, steps.start)
        between_reviews = len(steps) // _REVIEWS + 1
        finite = torch.ones((), dtype=torch.bool, device=self._learner.hardware.device)
        self._learner.network.train()
        with progress(f"training {phase}", len(steps), start - steps.start) as advance:
            for step in range(start, steps.stop):
                due = (step - steps.start) % between_reviews == 0
                if lesson and due and "collapsed" not in watch:
                    watch = review(self._learner, self._objective, lesson, watch, step)
                loss = self._objective(self._learner, step, _as_reviewed(lesson, watch))
                self._learner.update(loss, self._recipe.rate_at(step))
                finite &= loss.isfinite()  # read only now and then: reading stalls a GPU
                advance(1)
                if step % 10 == 9 and (self._recipe.paper or not lesson):
                    _refuse_divergence(bool(finite))
                if step % 10 == 9 and distributed.from_first(time.monotonic() > self._next_save):
                    self._save(phase, step + 1, watch)
        if lesson and start < steps.stop and "collapsed" not in watch:
            watch = review(self._learner, self._objective, lesson, watch, steps.stop)
        _refuse_divergence(all(p.isfinite().all() for p in self._learner.network.parameters()))
        if "collapsed" in watch:
            self.notes.append(collapse_note(int(watch["collapsed"])))
        self._save(phase, steps.stop, watch)

    def _resume(self, phase: str, first: int) -> tuple[int, State]:
        state = self._checkpoints.load(phase)
        if state is None:
            return first, {}
        say(f"resuming {phase} from step {int(state['step'])}")
        self._learner.restore(section(state, "learner"))
        return int(state["step"]), section(state, "watch")

    def _save(self, phase: str, step: int, watch: State) -> None:
        began = time.monotonic()
        state = nested("learner", self._learner.state()) | nested("watch", watch)
        self._checkpoints.save(phase, state | {"step": torch.tensor(step)})
        pause = (time.monotonic() - began) / _LARGEST_SHARE_SPENT_SAVING
        self._next_save = time.monotonic() + max(_SECONDS_BETWEEN_SAVES, pause)


def _as_reviewed(lesson: Lesson | None, watch: State) -> Lesson | None:
    if lesson is None or "collapsed" in watch:
        return None
    return replace(lesson, shares=watch.get("shares", lesson.shares))


def _refuse_divergence(finite: bool) -> None:
    if not finite:
        raise SubalignError("the training loss is not finite (NaN): lower tafe.learning_rate")
