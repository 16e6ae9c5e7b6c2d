"""Each feature through each interface, on generated features. Usage: interfaces.py ROWS WIDTH"""

import sys

import numpy as np

from measure import generated, project, run, scratch, set_params, timed, write_generated
from subalign import AdaptiveClassifier, adapt, extend, load

VARIANTS = {
    "default": {},
    "multi": {"subspace.kind": "multi"},
    "gfk": {"align.method": "gfk"},
    "selection": {"align.method": "auto"},
}
PLAIN = {"subspace.kind": "single", "align.method": "alternating"}


def show(feature, **seconds):
    print(f"{feature}: " + ", ".join(f"{way} {s:.1f} s" for way, s in seconds.items()), flush=True)


def main(count, width):
    parts = [generated(count, width, shifted) for shifted in (0, 1)]
    arguments = *map(np.concatenate, zip(*parts, strict=True)), np.repeat([1, -1], count)
    with scratch() as folder:
        home = project(folder / "project", {"data.source": "0.npz", "data.target": "1.npz"})
        source, target, third = (
            write_generated(home / f"data/input/{s}.npz", count, width, s) for s in range(3)
        )
        run("dvc", "repro", "extract_features", cwd=home)
        out = folder / "out"
        for name, keys in reversed(VARIANTS.items()):
            set_params(home, PLAIN | keys)
            flags = [f"-S{key}={value}" for key, value in keys.items()]
            show(
                name,
                dvc=run("dvc", "repro", "evaluate", cwd=home)[0],
                command=run("subalign", "adapt", source, target, "--out", out, *flags)[0],
                estimator=timed(AdaptiveClassifier(settings=keys).fit, *arguments)[0],
            )
        show("default", python=timed(adapt, source, target, folder / "python")[0])
        for stage in ("dimension_sweep", "tsne", "report"):
            show(stage, dvc=run("dvc", "repro", stage, cwd=home)[0])
        show(
            "predict",
            command=run("subalign", "predict", out, target)[0],
            python=timed(lambda: list(load(out).predict(target)))[0],
        )
        show("export", command=run("subalign", "export", out, "--onnx", folder / "m.onnx")[0])
        set_params(home, {"data.later_targets": ["2.npz"]})
        show(
            "extend",
            dvc=run("dvc", "repro", "evaluate", cwd=home)[0],
            command=run("subalign", "extend", out, third, "--out", out)[0],
            python=timed(extend, folder / "python", third, folder / "python")[0],
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
