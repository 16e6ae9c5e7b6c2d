"""Subspace alignment at VisDA's size, against skada: time, and peak memory as a stage."""

import sys

import numpy as np

from measure import compare, generated, project, run, scratch, timed, write_generated

SIZES, WIDTH, DIM = (152_397, 55_388), 2048, 800


def data():
    rows = np.empty((sum(SIZES), WIDTH), np.float32)
    for shifted, part in enumerate(np.split(rows, [SIZES[0]])):
        part[:] = generated(len(part), WIDTH, shifted)[0]
    return rows, np.repeat([1, -1], SIZES)


def fit_peer(rows, domains):
    from skada import SubspaceAlignmentAdapter

    SubspaceAlignmentAdapter(n_components=DIM, random_state=0).fit(rows, sample_domain=domains)


def main():
    from subalign import SubspaceAlignment

    rows, domains = data()
    ours, _ = timed(SubspaceAlignment(DIM).fit, rows, sample_domain=domains)
    compare("SubspaceAlignment.fit", ours, timed(fit_peer, rows, domains)[0])
    with scratch() as folder:
        np.save(folder / "rows.npy", rows)
        _, peer_memory = run(sys.executable, __file__, folder / "rows.npy")
        keys = {"data.source": "0.npz", "data.target": "1.npz", "subspace.dim": DIM}
        home = project(folder / "project", keys)
        for shifted, count in enumerate(SIZES):
            write_generated(home / f"data/input/{shifted}.npz", count, WIDTH, shifted)
        for stage in ("download", "train_tafe", "extract_features", "fit_subspaces"):
            _, memory = run(sys.executable, f"stages/{stage}.py", cwd=home)
        compare("peak memory of fit_subspaces", memory, peer_memory, "GB")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        fit_peer(np.load(sys.argv[1]), np.repeat([1, -1], SIZES))
    else:
        main()
