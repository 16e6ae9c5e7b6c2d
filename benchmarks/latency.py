"""How long the default pipeline keeps a user waiting."""

import sys

from measure import compare, project, run, scratch, set_params, write_generated


def best_of_three(*command, cwd=None):
    return min(run(*command, cwd=cwd)[0] for _ in range(3))


def main():
    with scratch() as folder:
        home = project(folder / "digits")
        cold, _ = run("dvc", "repro", cwd=home)
        set_params(home, {"align.iterations": 8})
        compare(
            "dvc repro evaluate, against a cold run",
            run("dvc", "repro", "evaluate", cwd=home)[0],
            cold,
        )

        torch = best_of_three(sys.executable, "-c", "import torch")
        compare(
            "subalign --help, against importing torch", best_of_three("subalign", "--help"), torch
        )
        compare("dvc repro with nothing to do", best_of_three("dvc", "repro", cwd=home), torch)
        home = project(folder / "features", {"data.source": "0.npz", "data.target": "1.npz"})
        for shifted in (0, 1):
            write_generated(home / f"data/input/{shifted}.npz", 1000, 64, shifted)
        run(sys.executable, "stages/download.py", cwd=home)
        for stage in ("train_tafe", "extract_features"):
            seconds = best_of_three(sys.executable, f"stages/{stage}.py", cwd=home)
            compare(f"{stage} on feature files", seconds, torch)


if __name__ == "__main__":
    main()
