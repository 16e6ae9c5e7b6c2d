"""Two processes, with gloo on loopback."""

import re
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from subalign import SubalignError
from subalign.core.domains import StoredDomain
from subalign.core.storage import read_arrays
from subalign.tafe.step import extract_features, train_tafe
from support import ROOT, prepare, settings_for, shell, write_digits

# The paper's network has no batch norm, whose statistics are per process on a CPU.
KEYS = {
    "recipe": "paper",
    "tafe.steps": 3,
    "tafe.balance_weight": 50.0,
    "compute.precision": "fp32",
}
ONE, TWO = (
    KEYS | {"compute.device": "cpu"},
    KEYS | {"compute.device": "cpu", "compute.processes": 2},
)


def test_two_processes_give_the_weights_and_features_of_one(tmp_path):
    pair = write_digits(tmp_path, 7)  # 21 images
    workspace, weights, features = prepare(tmp_path / "work", *pair), [], []
    for keys in (ONE | {"tafe.balance_weight": 0.0}, ONE, TWO):
        train_tafe(workspace, settings_for(*pair, keys))
        arrays = read_arrays(workspace.tafe / "tafe.safetensors")
        weights.append(np.concatenate([arrays[name].ravel() for name in sorted(arrays)]))
    assert np.abs(weights[2] - weights[1]).mean() < np.abs(weights[0] - weights[1]).mean() / 100
    for keys in (ONE, TWO):
        extract_features(workspace, settings_for(*pair, keys))
        features.append(StoredDomain(workspace.features.target()).features[:])
    assert features[0].shape == (21, 128)
    assert (features[0] == features[1]).all()


def test_the_stage_fails_when_a_worker_dies(tmp_path, digits):
    workspace = prepare(tmp_path, *digits)
    endless = settings_for(*digits, TWO | {"recipe": "default", "tafe.steps": 10**6})
    with ThreadPoolExecutor(1) as pool:
        stage = pool.submit(train_tafe, workspace, endless)
        while not stage.done() and not list(workspace.checkpoints.rglob("checkpoint.json")):
            time.sleep(0.2)
        children = psutil.Process().children(recursive=True)
        workers = [
            p for p in children if "subalign.tafe.worker" in p.cmdline() and not p.children()
        ]
        assert len(workers) == 2
        workers[1].kill()
        with pytest.raises(SubalignError, match="a worker failed"):
            stage.result(timeout=60)
    assert not workspace.tafe.exists()


def test_a_second_node_joins_as_the_docs_say(tmp_path, digit_run, digits):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    workspace = prepare(tmp_path, *digits)
    shutil.copytree(digit_run.model.tafe.folder, workspace.tafe)
    (command,) = re.findall(r"^torchrun .*", (ROOT / "docs/scale.md").read_text(), re.MULTILINE)
    variables = {"HOST": "127.0.0.1", "PORT": str(port), "GPUS": "1"}
    keys = {"compute.device": "cpu", "compute.nodes": 2, "compute.rendezvous": f"127.0.0.1:{port}"}
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(shell, "timeout", 120, "bash", "-c", command, env=variables)
        extract_features(workspace, settings_for(*digits, keys))
        second.result()
    together = StoredDomain(workspace.features.target()).features[:]
    extract_features(workspace, settings_for(*digits, {"compute.device": "cpu"}))
    assert (together == StoredDomain(workspace.features.target()).features[:]).all()
