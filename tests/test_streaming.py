"""Domains larger than the sample that is held in memory."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import subalign
from subalign.alignment import blending, nearest_neighbor, predictor, progressive
from subalign.core import rows as row_files
from subalign.core.rows import RowFile, write_rows
from subalign.settings import AlignSettings
from subalign.subspaces.basis import fit_basis
from subalign.subspaces.union import fit_union
from support import blobs, run_steps


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    monkeypatch.setattr(progressive, "sample_size", lambda _: 200)
    monkeypatch.setattr(row_files, "_MAX_CHUNK_ROWS", 700)
    monkeypatch.setattr(predictor, "_SAMPLES_AT_ONCE", 30)


def write(folder, **options):
    domains = [blobs(3000, shift=0.3 * seed, seed=seed, **options) for seed in (0, 1)]
    for name, (rows, labels) in zip("st", domains, strict=True):
        np.savez(folder / name, rows=rows, labels=labels)
    return (folder / "s.npz", folder / "t.npz"), domains


def test_nearest_neighbor_searches_the_whole_source(tmp_path):
    paths, (source, target) = write(tmp_path, noise=3)
    keys = {"align.method": "none", "align.classifier": "nearest_neighbor"}
    workspace, _ = run_steps(tmp_path, *paths, keys)
    found = subalign.load(workspace.model).predict_proba(target[0]).argmax(1)
    assert (found == KNeighborsClassifier(1).fit(*source).predict(target[0])).all()


def test_nearest_neighbor_says_when_the_source_is_past_its_limit(monkeypatch, capsys):
    monkeypatch.setattr(nearest_neighbor, "_MOST_VALUES", 32 * 100)
    assert len(nearest_neighbor.fit_nearest_neighbor(*blobs(), AlignSettings()).samples) == 100
    assert "keeps 100 of the 150" in capsys.readouterr().err


def test_self_training_learns_from_rows_outside_the_sample(tmp_path, monkeypatch):
    paths, _ = write(tmp_path, classes=40, noise=1.3)
    keys = {"align.self_training": True, "align.guard": False, "align.method": "none"}
    monkeypatch.setattr(blending, "_CAUTIOUS", (1, 0))  # the self-trained model alone
    streamed = run_steps(tmp_path / "a", *paths, keys)[1]["accuracy"]
    monkeypatch.setattr(progressive, "RowPair", lambda *_: None)
    assert streamed > run_steps(tmp_path / "b", *paths, keys)[1]["accuracy"] + 0.01


def test_algorithm_2_draws_from_every_row(tmp_path, monkeypatch):
    paths, _ = write(tmp_path)
    read, real = {"source": set(), "target": set()}, RowFile.__getitem__

    def noting(self, index):
        if not isinstance(index, slice) and self.path.parent.parent.name == "features":
            read[self.path.parent.name].update(index.tolist())
        return real(self, index)

    monkeypatch.setattr(RowFile, "__getitem__", noting)
    run_steps(tmp_path, *paths, {"align.steps": 30, "subspace.dim": 4})
    assert len(read["target"]) == 3000
    assert len(read["source"]) >= 2400  # the 80% that trains the classifier


def test_a_union_from_a_file_assigns_every_row(tmp_path):
    rng = np.random.default_rng(0)
    planes = [rng.normal(size=(n, 2)) @ rng.normal(size=(2, 20)) for n in (2500, 500)]
    order = rng.permutation(3000)
    rows = write_rows(tmp_path / "rows.npy", [np.concatenate(planes)[order]])
    union, members = fit_union(rows, fit_basis(rows, 2), 0.2)
    assert len(union.bases) >= 2
    assert ((members == 0) == (order < 2500)).mean() > 0.95
