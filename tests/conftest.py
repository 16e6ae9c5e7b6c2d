import os
import sys
from pathlib import Path

# Tests run two at a time, and BLAS threads that share a core slow each other down badly.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reports its use by default
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

import pytest
from hypothesis import settings

from support import QUICK, Project, write_digits, write_features

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUBALIGN_DATA", str(home / "data"))
        patch.setenv("SUBALIGN_CACHE", str(home / "cache"))
        patch.setenv("DVC_SITE_CACHE_DIR", str(home / "dvc"))
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "tests")
            patch.setenv(f"GIT_{role}_EMAIL", "tests@example.invalid")
        yield


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("digits"))


@pytest.fixture(scope="session")
def features(tmp_path_factory):
    return write_features(tmp_path_factory.mktemp("features"))


@pytest.fixture(scope="session")
def digit_run(digits, tmp_path_factory):
    import subalign

    return subalign.adapt(*digits, tmp_path_factory.mktemp("run"), QUICK | {"tafe.steps": 80})


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
