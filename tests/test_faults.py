"""Kills, full disks and damage never become a wrong result."""

import os
import resource
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import subalign
from subalign import SubalignError
from subalign.alignment import alternating
from subalign.alignment.step import align
from subalign.evaluation.step import score
from subalign.output_folder import working_in
from subalign.subspaces.step import fit_subspaces
from subalign.tafe import fitting, training
from subalign.tafe.backbones import Extractor
from subalign.tafe.feature_cache import open_cache
from subalign.tafe.inference import Featuriser
from subalign.tafe.learner import Learner
from subalign.tafe.spec import SavedTafe
from subalign.tafe.step import extract_features, train_tafe
from support import QUICK, prepare, run_steps, settings_for, write_digits

STEPS = {"tafe.steps": 60}  # 15 to warm up, then 45 for each network


def snapshot(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and ".subalign" not in p.parts)
    return {path: path.read_bytes() for path in files}


def calls_to(monkeypatch, owner, name, interrupt_at=None):
    """Count the calls to a method, and press Ctrl-C in one of them."""
    calls, real = [], getattr(owner, name)

    def counted(*arguments):
        calls.append(arguments)
        if len(calls) == interrupt_at:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(owner, name, counted)
    return calls


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory, digits):
    return run_steps(tmp_path_factory.mktemp("whole"), *digits, STEPS)[0]


def interrupt_training(folder, digits, monkeypatch, update):
    monkeypatch.setattr(training, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(training, "_LARGEST_SHARE_SPENT_SAVING", 1e9)
    workspace, calls = prepare(folder, *digits), calls_to(monkeypatch, Learner, "update", update)
    with pytest.raises(KeyboardInterrupt):
        train_tafe(workspace, settings_for(*digits, STEPS))
    assert not workspace.tafe.exists()
    return workspace, lambda: len(calls) - update


@pytest.mark.parametrize(("update", "left"), [(13, 95), (44, 65), (88, 20)])
def test_training_resumes_to_the_same_weights(
    tmp_path, digits, uninterrupted, monkeypatch, update, left
):
    workspace, resumed = interrupt_training(tmp_path, digits, monkeypatch, update)
    train_tafe(workspace, settings_for(*digits, STEPS))
    assert resumed() == left
    assert SavedTafe(workspace.tafe).identity == SavedTafe(uninterrupted.tafe).identity


@pytest.mark.parametrize("change", ["settings", "data", "code", "damage"])
def test_an_unfit_checkpoint_is_not_used(tmp_path, digits, monkeypatch, capsys, change):
    workspace, resumed = interrupt_training(tmp_path, digits, monkeypatch, 13)
    keys = STEPS | ({"tafe.entropy_weight": 0.2} if change == "settings" else {})
    if change == "data":
        prepare(tmp_path, *reversed(digits))
    elif change == "code":
        monkeypatch.setattr(fitting, "code_version", lambda _: "edited")
    elif change == "damage":
        os.truncate(next(workspace.checkpoints.rglob("*.safetensors")), 999)
    train_tafe(workspace, settings_for(*digits, keys))
    assert resumed() == 105
    assert ("state.safetensors is damaged" in capsys.readouterr().err) == (change == "damage")


def test_extraction_resumes(tmp_path, digits, uninterrupted, monkeypatch):
    workspace = prepare(tmp_path, *digits)
    shutil.copytree(uninterrupted.tafe, workspace.tafe)
    calls = calls_to(monkeypatch, Featuriser, "__call__", interrupt_at=3)
    with pytest.raises(KeyboardInterrupt):
        extract_features(workspace, settings_for(*digits))
    assert not workspace.features.root.exists()
    extract_features(workspace, settings_for(*digits))
    assert len(calls) == 3 + 2
    assert list(snapshot(workspace.features.root).values()) == list(
        snapshot(uninterrupted.features.root).values()
    )


def test_dvc_ends_with_the_same_bytes_after_kills_and_a_full_disk(project, uninterrupted):
    write_digits(project.input)
    project.set(STEPS | {"data.source": "source", "data.target": "target"})
    command = {
        "args": ["dvc", "repro", "evaluate"],
        "cwd": project.folder,
        "start_new_session": True,
    }
    command["env"] = os.environ | {"PYTHONPATH": str(project.folder / "src")}

    def hear_ctrl_c():  # a shell's background job passes on an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    full = subprocess.run(
        **command, preexec_fn=small_disk, capture_output=True, text=True, check=False
    )
    assert "File too large" in full.stderr
    assert "Traceback" not in full.stderr
    for sign, kill in (
        (".checkpoints/train_tafe/*/warm_up", signal.SIGKILL),
        ("data/.partial-features", signal.SIGINT),
        ("data/.partial-features/source/features.npy", signal.SIGKILL),
    ):
        process = subprocess.Popen(
            **command, preexec_fn=hear_ctrl_c, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while process.poll() is None and not list(project.folder.glob(sign)):
            time.sleep(0.002)
        os.killpg(process.pid, kill)
        assert process.wait() != 0
    project.repro("evaluate")
    assert (
        project.folder / "metrics/metrics.json"
    ).read_bytes() == uninterrupted.metrics.read_bytes()


def test_damaged_or_mismatched_features_are_refused_by_name(tmp_path, features):
    workspace, _ = run_steps(tmp_path / "a", *features[:2])
    other, _ = run_steps(tmp_path / "b", features[0], features[2])
    settings = settings_for(*features[:2])
    shutil.copytree(other.features.target(), workspace.features.target(), dirs_exist_ok=True)
    with pytest.raises(SubalignError, match="subspaces was fitted to other features"):
        align(workspace, settings)
    with pytest.raises(SubalignError, match="target belongs to another run"):
        score(workspace)
    os.truncate(workspace.features.source / "features.npy", 999)
    with pytest.raises(SubalignError, match=r"source/features\.npy is damaged"):
        fit_subspaces(workspace, settings)


def test_a_failed_run_leaves_the_output_folder_as_it_was(tmp_path, features, monkeypatch):
    out = tmp_path / "out"
    (out / "plots").mkdir(parents=True)
    (out / "plots/mine.png").write_text("mine")
    subalign.adapt(*features[:2], out, QUICK)
    before = snapshot(out)
    assert before[out / "plots/mine.png"] == b"mine"
    calls_to(monkeypatch, subalign.api, "write_report", interrupt_at=1)
    with pytest.raises(KeyboardInterrupt):
        subalign.extend(out / "model", features[2], out)
    with pytest.raises(SubalignError, match="limit"):
        subalign.adapt(features[0], features[2], out, {"subspace.dim": 999})
    assert snapshot(out) == before


@pytest.mark.parametrize("name", ["predictions.csv", "model/notes.txt", "plots/tsne.png"])
def test_the_users_own_files_are_never_replaced(tmp_path, features, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(SubalignError, match=name):
        subalign.adapt(*features[:2], tmp_path, QUICK)
    assert snapshot(tmp_path) == {tmp_path / name: b"mine"}


def test_the_output_cannot_go_into_an_input(digits):
    with pytest.raises(SubalignError, match="would write into the input"):
        subalign.adapt(*digits, digits[1] / "out")
    assert not (digits[1] / "out").exists()


def test_a_second_run_into_the_same_folder_is_refused(tmp_path, features):
    with working_in(tmp_path, []) as workspace:
        with pytest.raises(SubalignError, match="another run is writing"):
            subalign.adapt(*features[:2], tmp_path, QUICK)
        run_steps(workspace.root, *features[:2])
        workspace.report.write_text("")
        workspace.plots.mkdir()
    assert subalign.load(tmp_path).classes == list("01234")


def fill_cache(path, first):
    for start in range(first, first + 300, 3):
        with open_cache(path) as cache:
            cache.put((b"%d" % i, np.full(2048, i, np.float32)) for i in range(start, start + 3))


def test_runs_that_share_a_feature_cache_keep_every_row(tmp_path):
    path = tmp_path / "cache.sqlite"
    with ThreadPoolExecutor(3) as pool:  # each has its own connection, as a process would
        list(pool.map(fill_cache, [path] * 3, (0, 150, 300)))
    with open_cache(path) as cache:
        assert [cache.get(b"%d" % i)[-1] for i in range(600)] == list(range(600))


def test_features_from_another_network_are_refused(tmp_path, digits, uninterrupted):
    workspace, _ = run_steps(tmp_path, *digits)
    shutil.copytree(uninterrupted.tafe, workspace.tafe, dirs_exist_ok=True)
    with pytest.raises(SubalignError, match="features came from another network"):
        align(workspace, settings_for(*digits))


def test_a_nan_in_alignment_never_reaches_the_metrics(tmp_path, features, monkeypatch):
    monkeypatch.setattr(alternating, "target_gradient", lambda logits, *_: logits * np.nan)
    with pytest.raises(SubalignError, match="alignment loss is not finite"):
        run_steps(tmp_path, *features[:2])
    assert not (tmp_path / "metrics").exists()


def test_nan_features_are_never_stored(tmp_path, digits, uninterrupted, monkeypatch):
    workspace, real = prepare(tmp_path, *digits), Extractor.forward
    shutil.copytree(uninterrupted.tafe, workspace.tafe)
    monkeypatch.setattr(Extractor, "forward", lambda *arguments: real(*arguments) * np.nan)
    with pytest.raises(SubalignError, match="features are not finite"):
        extract_features(workspace, settings_for(*digits))
