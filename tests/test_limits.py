"""Input past a limit is refused before it is loaded, here under a cap on memory and time."""

import io
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import pytest
from numpy.lib import format as npy

from subalign import SubalignError
from subalign.data.readers import open_domain
from subalign.settings import DataSettings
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


def tar_size(folder):
    (folder / "visda").mkdir()
    member = tarfile.TarInfo("big")
    member.size = 2**40
    (folder / "visda/train.tar").write_bytes(member.tobuf())
    return "visda/synthetic"


@pytest.mark.parametrize("case", [pixels, width, columns, classes, zip_size, tar_size])
def test_a_quick_refusal(tmp_path, case):
    environment = {"SUBALIGN_DATA": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
    output = shell("python", "-c", CAPPED, case(tmp_path), cwd=tmp_path, ok=False, env=environment)
    assert "the limit of" in output


def test_no_code_runs_from_a_feature_file(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(tmp_path / "f.npz", np.zeros((2, 2)), np.array([Marker(), Marker()]))
    with pytest.raises(SubalignError, match="never loaded"):
        open_domain(str(tmp_path / "f.npz"), DataSettings(), None)
    assert not (tmp_path / "ran").exists()
