"""Input past a limit is refused before it is loaded, here under a cap on memory and time."""

import io
import struct
import tarfile
import zipfile
import zlib
from dataclasses import replace

import numpy as np
import pytest
from numpy.lib import format as npy

from subalign import SubalignError
from subalign.data.images import decode
from subalign.data.readers import open_domain
from subalign.settings import DataSettings
from subalign.tafe.backbones import build, digit_spec
from support import shell, write_digits

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from pathlib import Path
from subalign.core.errors import exit_on_error
from subalign.core.workspace import Workspace
from subalign.data.step import download
from subalign.settings import Settings
with exit_on_error():
    names = {"data.root": ".", "data.source": sys.argv[1], "data.target": sys.argv[1]}
    download(Workspace(Path("work")), Settings().updated(names))
"""


def pixels(folder):
    (source,) = write_digits(folder, 1, names=["source"])
    content = bytearray((source / "one/0.png").read_bytes())
    content[16:24] = struct.pack(">II", 20_000, 20_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (source / "one/0.png").write_bytes(content)
    return "source"


def width(folder):
    header = io.BytesIO()
    npy.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (9, 10**9)}
    )
    with zipfile.ZipFile(folder / "wide.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    return "wide.npz"


def columns(folder):
    (folder / "wide.csv").write_text(("1.5," * 16_390 + "a\n") * 2)
    return "wide.csv"


def classes(folder):
    np.savez(folder / "many.npz", np.zeros((6000, 2)), np.arange(6000))
    return "many.npz"


def zip_size(folder):
    (folder / "office31").mkdir()
    with zipfile.ZipFile(folder / "office31/OFFICE31.zip", "w") as archive:
        archive.writestr("big", "x")
        archive.filelist[0].file_size = 2**40
    return "office31/amazon"


def npz_size(folder):
    with zipfile.ZipFile(folder / "big.npz", "w") as archive:
        archive.writestr("x.npy", "x")
        archive.filelist[0].file_size = 2**40
    return "big.npz"


def tar_size(folder):
    (folder / "visda").mkdir()
    member = tarfile.TarInfo("big")
    member.size = 2**40
    (folder / "visda/train.tar").write_bytes(member.tobuf())
    return "visda/synthetic"


@pytest.mark.parametrize("case", [pixels, width, columns, classes, zip_size, npz_size, tar_size])
def test_a_quick_refusal(tmp_path, case):
    environment = {"SUBALIGN_DATA": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
    output = shell("python", "-c", CAPPED, case(tmp_path), cwd=tmp_path, ok=False, env=environment)
    assert "the limit of" in output


def test_input_within_the_limits_but_past_the_memory_gets_a_message(tmp_path):
    with zipfile.ZipFile(tmp_path / "long.npz", "w") as archive:
        for name, shape in (("x.npy", (10**9, 2)), ("y.npy", (10**9,))):
            with archive.open(name, "w") as file:
                header = {"descr": "<f8", "fortran_order": False, "shape": shape}
                npy.write_array_header_1_0(file, header)
    environment = {"OPENBLAS_NUM_THREADS": "1"}
    output = shell("python", "-c", CAPPED, "long.npz", cwd=tmp_path, ok=False, env=environment)
    assert "out of memory" in output


def test_postscript_is_never_opened():
    """Pillow would run Ghostscript on it."""
    with pytest.raises(SubalignError, match="not an image in a supported format"):
        decode(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n%%EndComments\n%%EOF\n")


def test_a_model_cannot_name_a_place_to_load_a_network_from(tmp_path):
    spec = replace(digit_spec(16, paper=False), backbone=f"local-dir:{tmp_path}")
    with pytest.raises(SubalignError, match="no architecture named"):
        build(spec)


def test_no_code_runs_from_a_feature_file(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(tmp_path / "f.npz", np.zeros((2, 2)), np.array([Marker(), Marker()]))
    with pytest.raises(SubalignError, match="never loaded"):
        open_domain(str(tmp_path / "f.npz"), DataSettings(), None)
    assert not (tmp_path / "ran").exists()
