"""`adapt`, `predict` and `extend` on real images."""

import os
import pty
import shutil
import subprocess
from importlib.metadata import version

import numpy as np
import pytest

import subalign
from subalign import SubalignError
from support import QUICK, WORDS, read_csv, run_steps, shell, write_digits

SAME = {"tafe.steps": 80}


def by_content(folder, predictions):
    return {
        (folder / r["path"]).read_bytes(): (r["label"], r["confidence"])
        for r in read_csv(predictions)
    }


def test_a_run_writes_its_outputs(digit_run):
    plots = [
        f"plots/{n}.{s}"
        for n in ("tsne", "phi_convergence", "dimension_sweep")
        for s in ("png", "csv")
    ]
    assert all((digit_run.folder / name).stat().st_size for name in ("report.html", *plots))
    rows, metrics = read_csv(digit_run.folder / "predictions.csv"), digit_run.metrics
    right = np.mean([row["path"].startswith(row["label"]) for row in rows])
    assert metrics["accuracy"] == pytest.approx(right, abs=1e-6)
    assert metrics["gain"] == pytest.approx(right - metrics["source_only_accuracy"], abs=2e-6)


def test_scrambled_target_labels_change_no_prediction(tmp_path, digits, digit_run):
    rng = np.random.default_rng(0)
    for i, path in enumerate(rng.permutation(sorted(digits[1].rglob("*.png")))):
        (tmp_path / "t" / WORDS[i % 3]).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, tmp_path / "t" / WORDS[i % 3] / f"{i}.png")
    workspace, metrics = run_steps(tmp_path / "work", digits[0], tmp_path / "t", SAME)
    assert metrics["accuracy"] < 0.6
    expected = by_content(digits[1], digit_run.folder / "predictions.csv")
    assert by_content(tmp_path / "t", workspace.predictions) == expected


def test_a_flat_renamed_target_gives_the_same_predictions_and_no_accuracy(
    tmp_path, digits, digit_run
):
    (tmp_path / "flat").mkdir()
    for i, path in enumerate(sorted(digits[1].rglob("*.png"))):
        shutil.copyfile(path, tmp_path / "flat" / f"{i * 37 % 61}.png")
    run = subalign.adapt(digits[0], tmp_path / "flat", tmp_path / "out", QUICK | SAME)
    expected = by_content(digits[1], digit_run.folder / "predictions.csv")
    assert by_content(tmp_path / "flat", run.folder / "predictions.csv") == expected
    assert not {"accuracy", "gain", "source_only_accuracy"} & set(run.metrics)
    assert run.metrics["label_free_score"] == digit_run.metrics["label_free_score"]
    assert read_csv(run.folder / "plots/dimension_sweep.csv")[0]["measure"] == "label-free score"


def test_the_same_seed_gives_the_same_bytes_and_another_does_not(tmp_path, digits, digit_run):
    for seed in (0, 1):
        workspace, _ = run_steps(tmp_path, *digits, SAME | {"seed": seed})
        same = workspace.metrics.read_bytes() == (digit_run.folder / "metrics.json").read_bytes()
        assert same == (seed == 0)


def test_unlabelled_rows_are_not_scored_and_unknown_classes_are_errors(tmp_path, features):
    rows, labels = np.load(features[1]).values()
    np.savez(
        tmp_path / "t.npz",
        rows=rows,
        labels=np.select([labels == 0, labels == 1], [-1, 77], labels),
    )
    workspace, metrics = run_steps(tmp_path / "work", features[0], tmp_path / "t.npz")
    predicted = np.array([int(row["label"]) for row in read_csv(workspace.predictions)])
    assert metrics["accuracy"] == pytest.approx(
        (predicted == labels)[labels > 1].sum() / 120, abs=1e-6
    )


def test_predict_repeats_the_run_offline_from_a_copy(tmp_path, digits, digit_run):
    shutil.copytree(digit_run.folder / "model", tmp_path / "copy")
    output = shell("subalign", "predict", tmp_path / "copy", digits[1], env={"HF_HUB_OFFLINE": "1"})
    assert output == (digit_run.folder / "predictions.csv").read_text()


def test_one_image_alone_gets_its_answer_in_a_batch(digits, digit_run):
    for row in list(digit_run.model.predict(digits[1]))[::7]:
        (alone,) = digit_run.model.predict(digits[1] / row.path)
        assert (alone.label, alone.confidence) == (
            row.label,
            pytest.approx(row.confidence, abs=1e-9),
        )


def test_predict_answers_the_readable_images_and_names_the_rest(tmp_path, digits, digit_run):
    shutil.copytree(digits[1] / "one", tmp_path / "in")
    (tmp_path / "in/0 bad.png").write_text("x")
    answered = []
    with pytest.raises(SubalignError, match=r"0 bad\.png"):
        answered.extend(digit_run.model.predict(tmp_path / "in"))
    assert len(answered) == 20


def test_extend_keeps_the_network_and_scores_every_target(tmp_path, digit_run):
    third = write_digits(tmp_path, names="abc")[2]
    shell("subalign", "extend", digit_run.folder / "model", third, "--out", tmp_path / "out")
    model = subalign.load(tmp_path / "out/model")
    assert model.tafe.identity == digit_run.model.tafe.identity
    rows = read_csv(tmp_path / "out/predictions.csv")
    assert [row.label for row in model.predict(third)] == [row["label"] for row in rows]
    again = subalign.extend(model.folder, third, tmp_path / "out")
    assert again.metrics["target_0"]["accuracy_after_target_0"] == digit_run.metrics["accuracy"]
    assert "accuracy_after_target_2" in again.metrics["target_1"]
    assert len(again.model.memory()["labels"]) == 4 * 60


def test_each_target_keeps_its_own_phi_under_the_latest_classifier(tmp_path, features):
    keys = {"recipe": "paper", "subspace.dim": 6, "data.later_targets": [str(features[2])]}
    model = subalign.load(run_steps(tmp_path, *features[:2], keys)[0].model)
    first, second = model.targets
    assert model.predictor(0).mapping is first.final.mapping is not second.final.mapping
    assert model.predictor(0).classifier is second.final.classifier
    assert model.predictor(0, after=0).classifier is first.final.classifier


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere():
    script = "from subalign.core.progress import progress\nwith progress('[x]', 2) as step: step(2)"
    command = ["python", "-c", script]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b"[x]: 2/2\n"
    screen, terminal = pty.openpty()
    subprocess.run(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(screen, 9999).decode()
    assert all(part in shown for part in ("[x]", "━", "100%"))


def test_the_command_line_says_where_its_results_are(tmp_path, features):
    printed = shell("subalign", "adapt", *features[:2], "--out", tmp_path, "-S", "sweep.trials=1")
    assert printed.count("accuracy") == 1
    assert str(tmp_path / "report.html") in printed
    assert shell("subalign", "--version") == f"{version('subalign')}\n"


def test_a_mistyped_path_gets_a_suggestion(tmp_path, features):
    with pytest.raises(subalign.SubalignError, match=f"did you mean {features[0]}"):
        subalign.adapt(features[0].with_name("sorce.npz"), features[1], tmp_path)
