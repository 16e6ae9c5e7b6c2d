"""The package away from its checkout."""

import os
import shutil
import site
import sys

import pytest
from ruamel.yaml import YAML

from support import QUICK, ROOT, copy_repository, set_params, shell


def test_an_installed_wheel_makes_a_project_that_runs(tmp_path):
    copy_repository(tmp_path / "checkout")
    pip = (sys.executable, "-m", "pip", "-q")
    shell(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, tmp_path / "checkout")
    shutil.rmtree(tmp_path / "checkout")
    shell(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python, demo = tmp_path / "env/bin/python", tmp_path / "demo"
    shell(*pip, "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl"))
    # The dependencies are borrowed from this environment, as torch alone is gigabytes.
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    path = {"PATH": f"{python.parent}:{os.environ['PATH']}", "PYTHONPATH": ""}
    assert str(packages) in shell(
        python, "-c", "import subalign; print(subalign.__file__)", env=path
    )
    assert (packages / "subalign/py.typed").exists()

    shell("subalign", "init", demo, env=path)
    set_params(demo, QUICK)
    assert "adapted" in shell("dvc", "repro", cwd=demo, env=path)
    assert (demo / "requirements.txt").read_text().startswith("subalign @ file://")
    for stage in YAML().load(demo / "dvc.yaml")["stages"].values():
        assert "subalign.version" in stage["deps"]
    (demo / "subalign.version").write_text("0.0.1\n")
    assert "names another version" in shell("dvc", "repro", cwd=demo, env=path, ok=False)


def test_init_turns_off_dvcs_analytics(tmp_path):
    shell("subalign", "init", tmp_path)
    for key in ("core.analytics", "core.check_update"):
        assert shell("dvc", "config", "--project", key, cwd=tmp_path) == "false\n"


def test_init_never_overwrites(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    assert "params.yaml" in shell("subalign", "init", tmp_path, ok=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_both_workflows_pass_actionlint(tmp_path):
    shell("subalign", "init", tmp_path)
    for folder in (ROOT, tmp_path):
        assert shell("actionlint", folder / ".github/workflows/ci.yml") == ""
    assert "make" not in (tmp_path / ".github/workflows/ci.yml").read_text()
