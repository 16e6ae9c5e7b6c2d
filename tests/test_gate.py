import numpy as np
import pytest

from subalign.gate import judge


@pytest.mark.parametrize("labelled", [True, False])
def test_a_worse_model_on_a_branch_fails_the_gate(project, labelled):
    if not labelled:
        np.savez(project.input / "target.npz", np.load(project.input / "target.npz")["rows"])
    project.repro("evaluate")
    project.commit()
    project.run("git", "tag", "base")
    assert "Passed" in project.run("subalign", "check", "base")

    project.run("git", "checkout", "-qb", "worse")
    project.set({"subspace.dim": 1, "align.self_training": False, "align.guard": False})
    project.repro("evaluate")
    table = project.run("subalign", "check", "base", ok=False)
    failed = {line.split()[1] for line in table.splitlines() if "FAIL" in line}
    assert failed == ({"accuracy"} if labelled else {"label_free_score"})

    (project.folder / "metrics/metrics.json").write_text("{")
    assert "cannot be read" in project.run("subalign", "check", "base", ok=False)
    assert "error:" in project.run("subalign", "check", "no-such-revision", ok=False)


@pytest.mark.parametrize(
    ("name", "old", "new", "passes"),
    [
        ("accuracy", 0.9, 0.89, True),
        ("accuracy", 0.9, 0.889, False),
        ("accuracy", 0.9, None, False),
        ("accuracy", 0.9, float("nan"), False),
        ("accuracy", 0.9, "0.9", False),
        ("accuracy", None, 0.5, True),
        ("target_1.accuracy", 0.9, 0.5, False),
        ("source_accuracy", 0.9, 0.5, False),
        ("gain", 0.1, None, False),
        ("calibration_error", 0.2, 0.1, True),
    ],
)
def test_verdicts(name, old, new, passes):
    assert judge({name: {"old": old, "new": new}}, 0.01)[1] == passes
