"""`subalign init`: a project derived from this repository's own pipeline files."""

import json
import subprocess
from importlib.metadata import distribution
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from subalign.core.errors import SubalignError, listing
from subalign.core.stage import VERSION_PIN

_WORKFLOW = ".github/workflows/ci.yml"
_COPIED = (
    "params.yaml",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
    "data/input/.gitignore",
)


def create_project(folder: Path) -> None:
    files = _project_files()
    taken = [
        str(folder / name)
        for name in files
        if (folder / name).exists() or (folder / name).is_symlink()
    ]
    if taken:
        raise SubalignError(listing("init never overwrites, and these exist", taken))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    if subprocess.run(["git", "init", "--quiet"], cwd=folder, check=False).returncode:
        raise SubalignError(f"git init failed in {folder}")


def _project_files() -> dict[str, str]:
    package = Path(__file__).parent
    # A wheel carries these files inside the package; a checkout has them at its top.
    home = package / "project" if (package / "project").is_dir() else package.parent.parent
    names = [*_COPIED, *(f"stages/{script.name}" for script in sorted(home.glob("stages/*.py")))]
    files = {name: (home / name).read_text(encoding="utf-8") for name in names}

    yaml = YAML()
    yaml.width = 100
    yaml.indent(sequence=4, offset=2)
    pipeline, workflow = yaml.load(home / "dvc.yaml"), yaml.load(home / _WORKFLOW)
    for stage in pipeline["stages"].values():
        kept = [path for path in stage["deps"] if not path.startswith("src/")]
        stage["deps"] = [str(VERSION_PIN), *kept]
    for job in workflow["jobs"].values():
        job["steps"] = [step for step in job["steps"] if step.get("id") != "tests"]

    def dumped(content: Any) -> str:
        text = StringIO()
        yaml.dump(content, text)
        return text.getvalue()

    return files | {
        "dvc.yaml": dumped(pipeline),
        _WORKFLOW: dumped(workflow),
        str(VERSION_PIN): f"{distribution('subalign').version}\n",
        "requirements.txt": f"{_requirement()}\n",
    }


def _requirement() -> str:
    """Where this copy came from (PEP 610): the bare name could fetch someone else's package."""
    installed = distribution("subalign")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        # Without the name: older pips refuse `name @ git+file:///…`.
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"subalign @ {origin['url']}" if origin else f"subalign=={installed.version}"
