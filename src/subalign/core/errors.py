"""Faults that the user can fix, and how they reach the terminal."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class SubalignError(ValueError):
    """Bad input or settings. The message names the cause and the fix."""


def listing(heading: str, items: Sequence[str]) -> str:
    return "\n  ".join([f"{heading}:", *items])


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the program with a message in place of a traceback."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (SubalignError, OSError) as error:
        sys.exit(f"error: {error}")
    except MemoryError as error:
        sys.exit(f"error: out of memory. {error}")
    except KeyboardInterrupt:
        print("interrupted; run the same command to resume", file=sys.stderr)
        sys.exit(130)
