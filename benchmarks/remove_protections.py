"""Remove each protection in protections.toml from a copy of the repository: its test must fail.

Usage: remove_protections.py [TEXT]. With TEXT, only the protections whose name holds it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
TESTS_FAILED = 1  # pytest's other codes mean that the tests did not run


def outcome(protection):
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        listed = ("git", "ls-files", "--cached", "--others", "--exclude-standard")
        for name in subprocess.check_output(listed, cwd=ROOT, text=True).splitlines():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
        path = copy / protection["file"]
        text = path.read_text()
        if protection["code"] not in text:
            return "its code has changed"
        path.write_text(text.replace(protection["code"], protection["without"]))
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-xq", "--tb=line", f"tests/{protection['test']}"],
            cwd=copy,
            env=os.environ | {"PYTHONPATH": str(copy / "src"), "DVC_NO_ANALYTICS": "1"},
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode != TESTS_FAILED:
        return f"pytest ended with {done.returncode}"
    return "fails: " + next(
        x for x in done.stdout.splitlines() if x.startswith(("E ", "/", "ERROR"))
    )


def main(text=""):
    protections = tomllib.loads(Path(__file__).with_name("protections.toml").read_text())
    unnoticed = 0
    for name, protection in protections.items():
        if text in name:
            found = outcome(protection)
            unnoticed += not found.startswith("fails")
            print(f"{name}: {found:.200}", flush=True)
    sys.exit(f"{unnoticed} removals went unnoticed" if unnoticed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
