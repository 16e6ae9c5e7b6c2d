"""The model folder, and its export."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest

import subalign
from subalign import SubalignError
from subalign.export import export_onnx
from support import ROOT, TINY_RESNET, blobs, run_steps, shell

FORMAT_1 = ROOT / "tests/fixtures/model_format_1"
MULTI = {"subspace.kind": "multi", "subspace.dim": 2, "align.guard": False}
MULTI |= {"subspace.source_tolerance": 0.3, "subspace.target_tolerance": 0.3}


def test_format_1_still_loads_whole(tmp_path):
    """The fixture was fitted to `blobs`, with two targets, several subspaces and self-training."""
    model = subalign.load(FORMAT_1)
    rows = blobs(3, 16, 3, 0.5, seed=7, noise=3)[0]
    expected = json.loads(FORMAT_1.with_suffix(".json").read_text())
    for target, probabilities in enumerate(expected):
        assert model.predict_proba(rows, target) == pytest.approx(np.array(probabilities), abs=1e-6)
    np.savez(tmp_path / "new.npz", *blobs(30, 16, 3, 0.3, seed=8))
    assert (
        subalign.extend(FORMAT_1, tmp_path / "new.npz", tmp_path / "out").metrics["accuracy"] > 0.8
    )


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format_version": 2}')
    with pytest.raises(SubalignError, match=r"format 2.*upgrade subalign"):
        subalign.load(tmp_path)


def test_any_damaged_file_is_refused_by_name(tmp_path, digit_run):
    copy = shutil.copytree(digit_run.model.folder, tmp_path / "model")
    files = [path for path in copy.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    for path in files:
        whole = path.read_bytes()
        at = whole.rindex(b"0")
        for damaged in (whole[: len(whole) // 2], whole[:at] + b"1" + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(SubalignError, match=path.name):
                subalign.load(copy)
        path.write_bytes(whole)


def test_another_models_network_is_refused(tmp_path, digit_run):
    copy = shutil.copytree(digit_run.model.folder, tmp_path / "model")
    shutil.rmtree(copy / "tafe")
    shutil.copytree(FORMAT_1 / "tafe", copy / "tafe")
    with pytest.raises(SubalignError, match="tafe belongs to another model"):
        subalign.load(copy)


@pytest.mark.parametrize(
    "subspaces", [{"align.self_training": True}, MULTI], ids=["single", "multi"]
)
@pytest.mark.parametrize("backbone", ["digits", TINY_RESNET])
def test_onnxruntime_agrees_with_predict(tmp_path, digits, backbone, subspaces):
    keys = {"tafe.backbone": backbone, "tafe.image_size": 32, "compute.precision": "fp32"}
    model = subalign.load(run_steps(tmp_path, *digits, keys | subspaces)[0].model)
    assert subspaces is not MULTI or len(model.predictor().mapping.pieces) > 1
    export_onnx(model, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == model.classes
    assert json.loads(metadata["preprocessing"])["centre_crop"] == 32
    paths = sorted(digits[1].rglob("*.png"))
    for batch in (paths[:1], paths):
        pixels = np.stack([model.tafe.spec.pixels(path) for path in batch])
        (probabilities,) = session.run(None, {"pixels": pixels})
        assert probabilities == pytest.approx(model.predict_proba(batch), abs=1e-3)


def test_a_model_of_features_exports_from_the_command_line(tmp_path, features):
    workspace, _ = run_steps(tmp_path, *features[:2], {"align.classifier": "nearest_neighbor"})
    shell("subalign", "export", workspace.model, "--onnx", tmp_path / "m.onnx")
    rows = blobs(7)[0]
    (probabilities,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(
        None, {"features": rows}
    )
    assert probabilities == pytest.approx(
        subalign.load(workspace.model).predict_proba(rows), abs=1e-3
    )
