"""What dvc.yaml promises, read from the file itself."""

import ast
import configparser
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from support import ROOT, shell

STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
EVALUATION = {"evaluate", "tsne", "dimension_sweep", "report"}
# Imported only inside the model's prediction methods, which no stage calls.
UNUSED_BY_STAGES = {"subalign.prediction"}


def imported_files(path, found):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module not in UNUSED_BY_STAGES:
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names)):
                file = Path("src", *name.split(".")).with_suffix(".py")
                if (ROOT / file).exists() and file not in found:
                    found.add(file)
                    imported_files(ROOT / file, found)
    return found


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_lists_every_module_that_it_imports(name):
    files = imported_files(ROOT / f"stages/{name}.py", set())
    assert len(files) > 5
    assert [f for f in files if not any(map(f.is_relative_to, STAGES[name]["deps"]))] == []


def test_only_evaluation_depends_on_target_labels():
    answers = Path("data/answers")

    def sees_labels(stage):
        return any(
            answers.is_relative_to(d) or Path(d).is_relative_to(answers) for d in stage["deps"]
        )

    assert {name for name, stage in STAGES.items() if sees_labels(stage)} == EVALUATION
    outputs = {out for name in EVALUATION for out in STAGES[name].get("outs", [])}
    for name in set(STAGES) - EVALUATION - {"download"}:
        assert not {"${data.root}", *outputs} & set(STAGES[name]["deps"])
        assert Path("src/subalign/data/answers.py") not in imported_files(
            ROOT / f"stages/{name}.py", set()
        )


def test_no_user_value_reaches_a_command():
    assert [stage["cmd"] for stage in STAGES.values()] == [
        f"python stages/{name}.py" for name in STAGES
    ]


def test_dvc_sends_nothing():
    config = configparser.ConfigParser()
    config.read(ROOT / ".dvc/config")
    assert dict(config["core"]) == {"analytics": "false", "check_update": "false"}


def test_the_model_hub_gets_no_telemetry(monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY", raising=False)
    script = (
        "import subalign.tafe.backbones, huggingface_hub.constants as hub;"
        "print(hub.HF_HUB_DISABLE_TELEMETRY)"
    )
    assert shell("python", "-c", script) == "True\n"


@pytest.mark.parametrize(
    "module",
    [
        "cli",
        "data.step",
        "tafe.step",
        "subspaces.step",
        "alignment.step",
        "api",
        "evaluation.sweep",
    ],
)
def test_light_steps_do_not_load_torch(module):
    script = f"import sys, subalign.{module}; print('torch' in sys.modules)"
    assert shell("python", "-c", script) == "False\n"
