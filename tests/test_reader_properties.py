"""Any input gives a result or a clear error, never a traceback."""

import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from subalign import SubalignError
from subalign.data.listing import FeatureListing, Schema
from subalign.data.readers import open_domain
from subalign.data.staging import checked_blocks
from subalign.settings import DataSettings, Settings, parse_overrides, read_settings
from support import ROOT, blobs, save

WORDS = (
    "a.png",
    "b.JPG",
    "1",
    "0",
    "2.5",
    "nan",
    "-",
    "label",
    "id",
    "x y",
    "é",
    "",
    '"',
    "/",
    "\\",
    "..",
)
cells = st.sampled_from(WORDS) | st.text(max_size=4)
tables = st.builds(
    lambda rows, delimiter: "\n".join(map(delimiter.join, rows)).encode(),
    st.lists(st.lists(cells, max_size=5), max_size=8),
    st.sampled_from(",;\t |"),
)
schemas = st.sampled_from([None, Schema(["0", "1"]), Schema(["0", "1"], 2, ["a", "b"])])


def damaged(content):
    def change(edits, end):
        result = bytearray(content)
        for position, byte in edits:
            result[position] = byte
        return bytes(result[:end])

    edits = st.lists(st.tuples(st.integers(0, len(content) - 1), st.integers(0, 255)), max_size=3)
    return st.builds(change, edits, st.none() | st.integers(0, len(content)))


def saved(write):
    buffer = io.BytesIO()
    write(buffer, dict(zip("xy", blobs(6, 3, 2), strict=True)))
    return buffer.getvalue()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readers")
    save(folder / "a.png", np.zeros((4, 4), np.uint8))
    return folder


def read(path, content, schema=None):
    path.write_bytes(content)
    with suppress(SubalignError):
        domain = open_domain(str(path), DataSettings(), schema)
        if isinstance(domain, FeatureListing):
            for block in checked_blocks(domain):
                assert block.values.shape == (len(block.labels), domain.width)
                assert np.isfinite(block.values).all()
        else:
            assert len(domain.names) == len(domain.labels) == len(domain.images) > 0


@settings(max_examples=1500)
@given(tables | st.binary(max_size=30), schemas)
def test_lists_and_csvs(folder, content, schema):
    read(folder / "table.csv", content, schema)


@settings(max_examples=300)
@given(damaged(saved(lambda file, arrays: np.savez(file, **arrays))))
def test_npz(folder, content):
    read(folder / "f.npz", content)


@settings(max_examples=300)
@given(damaged(b"MATLAB".ljust(116) + saved(lambda f, a: savemat(f, a, do_compression=True))[116:]))
def test_mat(folder, content):
    read(folder / "f.mat", content)


@given(damaged((ROOT / "params.yaml").read_bytes()) | st.text(max_size=30).map(str.encode))
def test_settings_files(folder, content):
    (folder / "params.yaml").write_bytes(content)
    with suppress(SubalignError):
        assert isinstance(read_settings(folder / "params.yaml").seed, int)


@settings(max_examples=300)
@given(
    st.sampled_from(["seed", "data", "data.source", "subspace.dim", "sweep.dims", "a.b.c", ""]),
    st.text("01.e-[]{}:,'\"!&* ax\n", max_size=8),
)
def test_overrides(key, text):
    with suppress(SubalignError):
        assert isinstance(Settings().updated(parse_overrides([f"{key}={text}"])).data.source, str)
