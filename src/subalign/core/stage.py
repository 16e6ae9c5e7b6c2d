"""Running a step as a DVC stage."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from ruamel.yaml import YAML

from subalign.core.errors import SubalignError, exit_on_error
from subalign.core.workspace import Workspace
from subalign.settings import Settings, read_settings

VERSION_PIN = Path("subalign.version")

Step = Callable[[Workspace, Settings], str | None]


def run_stage(name: str, step: Step) -> None:
    """Validate all of params.yaml, then run `step` on the keys that dvc.yaml lists for it."""
    with exit_on_error():
        _refuse_other_version()
        settings = read_settings(Path("params.yaml"))
        keys = YAML(typ="safe").load(Path("dvc.yaml"))["stages"][name].get("params", [])
        if keys != [{"params.yaml": None}]:  # DVC's way to list the whole file
            settings = settings.restricted_to(keys)
        if summary := step(Workspace(Path(), watched_by_dvc=True), settings):
            print(summary)


def _refuse_other_version() -> None:
    """In a project from `subalign init`, the pin stands in for the code as a dependency."""
    if VERSION_PIN.exists() and VERSION_PIN.read_text().strip() != version("subalign"):
        raise SubalignError(
            f"subalign {version('subalign')} is installed, but {VERSION_PIN} names another "
            "version: write the new one there to rerun every stage with it"
        )
