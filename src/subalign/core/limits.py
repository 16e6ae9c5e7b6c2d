"""Sizes past which input is refused before it is loaded."""

from subalign.core.errors import SubalignError

MAX_PIXELS = 250_000_000
MAX_FEATURE_WIDTH = 16_384
MAX_CLASSES = 5_000
MAX_UNPACKED_BYTES = 200 * 2**30


def refuse_above(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise SubalignError(f"{what}: {count:,} is above the limit of {limit:,}")
