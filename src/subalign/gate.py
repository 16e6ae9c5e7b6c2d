"""`subalign check`: the threshold that `dvc metrics diff` lacks."""

import json
import math
import subprocess
import sys
from typing import Any

from subalign.core.errors import SubalignError
from subalign.core.text import markdown_table

_METRICS = "metrics/metrics.json"
_WITHOUT_LABELS = ("source_accuracy", "label_free_score")

Changes = dict[str, dict[str, Any]]


def read_changes(revision: str) -> Changes:
    """Each metric's `old` and `new` value."""
    if revision.startswith("-"):
        raise SubalignError(f"{revision!r} is not a revision")
    command = [sys.executable, "-m", "dvc", "metrics", "diff", "--json", "--all", revision]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SubalignError(f"dvc metrics diff failed: {done.stderr.strip()}")
    files = {name.replace("\\", "/"): rows for name, rows in json.loads(done.stdout).items()}
    changes: Changes = files.get(_METRICS, {})
    for side, where in (("new", "in the working tree"), ("old", f"at {revision}")):
        if all(change[side] is None for change in changes.values()):
            raise SubalignError(f"{_METRICS} cannot be read {where}")
    return changes


def judge(changes: Changes, tolerance: float) -> tuple[str, bool]:
    """A Markdown report, and whether the gate passes."""
    rows, failures = [["Metric", "Before", "After", "Change", "Gate"]], 0
    for name, change in changes.items():
        old, new = change["old"], change["new"]
        target, dot, metric = name.rpartition(".")
        has_labels = changes.get(f"{target}{dot}accuracy", {}).get("old") is not None
        gated = metric == "accuracy" if has_labels else metric in _WITHOUT_LABELS
        difference = new - old if _is_number(old) and _is_number(new) else None
        if not _is_number(new):
            verdict = "FAIL: missing" if new is None else "FAIL: unreadable"
        elif difference is None:
            verdict = "new" if old is None else "FAIL: unreadable"
        elif gated:
            verdict = "FAIL: fell" if round(difference + tolerance, 9) < 0 else "ok"
        else:
            verdict = ""
        failures += verdict.startswith("FAIL")
        shown = [f"{value:.4f}" if _is_number(value) else "–" for value in (old, new)]
        rows.append([name, *shown, "–" if difference is None else f"{difference:+.4f}", verdict])
    outcome = "Failed" if failures else "Passed"
    return f"{markdown_table(rows)}\n{outcome}, with a tolerance of {tolerance:g}.", not failures


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
