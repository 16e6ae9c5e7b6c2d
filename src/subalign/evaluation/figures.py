"""One look for every plot."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from subalign.core.storage import replacing

BLUE, RED, GREY = "#0072b2", "#d55e00", "#666666"

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a class may be called `$x^$`
}


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Figure((width, height), layout="constrained")
        yield canvas
        with replacing(path) as draft:
            canvas.savefig(draft, format="png", dpi=170, metadata={"Software": None})
