"""Progress on standard error: bars on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 10


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(task: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances `task` by a number of units."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), redirect_stdout=False) as bars:
            bar = bars.add_task(escape(task), total=total or None, completed=done)
            yield lambda units: bars.advance(bar, units)
        return

    last_line = time.monotonic()

    def advance(units: int) -> None:
        nonlocal done, last_line
        done += units
        if done == total or time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            say(f"{task}: {done}/{total or '?'}")
            last_line = time.monotonic()

    yield advance
