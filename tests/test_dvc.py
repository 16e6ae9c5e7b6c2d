"""The real dvc, in a temporary repository."""

import json
import re

import pytest

from support import Project, shell

ALL = {"download", "train_tafe", "extract_features", "fit_subspaces", "align", "evaluate"}
LEAVES = {"tsne", "dimension_sweep", "report"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("dvc") / "project")
    assert project.repro() == ALL | LEAVES
    project.commit()
    return project


@pytest.fixture
def project(finished):
    yield finished
    finished.run("git", "reset", "-q", "--hard")
    finished.run("dvc", "checkout", "-f")


def test_a_second_run_does_nothing(project):
    assert project.repro() == set()
    assert project.run("git", "status", "--porcelain") == ""


def test_a_key_reruns_its_stage_and_changing_it_back_uses_the_run_cache(project):
    before = project.metrics
    project.set({"align.guard": False})
    assert project.repro("evaluate") == {"align", "evaluate"}
    assert project.metrics != before
    project.set({"align.guard": "auto"})
    assert project.repro("evaluate") == set()
    assert project.metrics == before


@pytest.mark.parametrize(
    ("module", "stale"),
    [
        ("alignment/self_training.py", {"align", "dimension_sweep"}),
        ("tafe/augment.py", {"train_tafe", "extract_features"}),
        ("evaluation/metrics.py", {"evaluate"} | LEAVES),
    ],
)
def test_editing_a_module_reruns_the_stages_that_import_it(project, module, stale):
    with (project.folder / "src/subalign" / module).open("a") as file:
        file.write("# edited\n")
    assert set(json.loads(project.run("dvc", "status", "--json"))) == stale
    assert project.repro("evaluate") == stale & ALL


def test_an_experiment_on_the_dimension_leaves_training_alone_and_shows_its_change(project):
    rate = "align.phi_learning_rate=0.000001"
    output = project.run("dvc", "exp", "run", "--set-param", "subspace.dim=16", "-S", rate)
    ran = set(re.findall(r"Running stage '(\w+)'", output))
    assert ran == {"fit_subspaces", "align", "evaluate"} | LEAVES
    diff = json.loads(project.run("dvc", "metrics", "diff", "--json"))
    assert diff["metrics/sizes.json"]["subspace_dim"]["new"] == 16
    assert ",16," in project.run("dvc", "exp", "show", "--only-changed", "--csv")
    for command in ("show", "diff"):
        project.run("dvc", "plots", command, "-o", f"dvc_plots/{command}")
        page = (project.folder / f"dvc_plots/{command}/index.html").read_text()
        assert all(name in page for name in ("tsne.png", "distance_from_start", "dimension_sweep"))


def test_a_later_target_does_not_train_again(project):
    project.set({"data.later_targets": ["third.npz"]})
    assert project.repro("evaluate") == {"download", "extract_features", "align", "evaluate"}
    assert {"accuracy_after_target_0", "accuracy_after_target_1"} < set(project.metrics)
    assert project.metrics["target_1"]["accuracy"] > 0.8


@pytest.mark.parametrize("key", ["sede", "align.metod", "alignment.method"])
def test_a_mistyped_key_is_never_up_to_date(project, key):
    project.set({key: 1})
    assert "unknown key" in project.run("dvc", "repro", ok=False)


def test_push_and_pull_restore_a_run_in_a_fresh_clone(project, tmp_path):
    remote = ("dvc", "remote", "add", "--local", "-d", "store", tmp_path / "store")
    project.run(*remote)
    project.run("dvc", "push")
    shell("git", "clone", "-q", project.folder, tmp_path / "clone")
    shell(*remote, cwd=tmp_path / "clone")
    shell("dvc", "pull", cwd=tmp_path / "clone")
    predicted = shell(
        "subalign", "predict", tmp_path / "clone/models/adapted", project.input / "target.npz"
    )
    assert predicted == (project.folder / "predictions.csv").read_text()
