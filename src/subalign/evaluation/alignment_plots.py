"""How Φ moved (deep paper, Fig. 3b), and how the subspaces were matched."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from subalign.core.text import write_csv
from subalign.evaluation.figures import BLUE, GREY, RED, figure


def plot_phi(record: dict[str, Any], folder: Path) -> None:
    keys = list(record["phi"][0])
    rows = [[float(f"{row[key]:.5g}") for key in keys] for row in record["phi"]]
    write_csv(folder / "phi_convergence.csv", keys, rows)
    iteration, distance, change, condition = np.array(rows).T
    with figure(folder / "phi_convergence.png", 7, 2.8) as canvas:
        moved, conditioned = canvas.subplots(1, 2)
        moved.plot(iteration, distance, "o-", color=RED, ms=4, label="from the closed form")
        moved.plot(
            iteration[1:], change[1:], "s-", color=BLUE, ms=4, label="from the last iteration"
        )
        moved.set(title="Distance of Φ", ylabel="Frobenius norm", ylim=(0, None))
        moved.legend()
        conditioned.plot(iteration, condition, "o-", color=GREY, ms=4)
        conditioned.set(title="Condition number of Φ", ylabel="σ max / σ min")
        conditioned.set_ylim(0, 1.2 * condition.max())
        for axes in (moved, conditioned):
            axes.set_xlabel("iteration")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if not distance.any():
            canvas.suptitle(f"align.method={record['alignment']['method']} does not train Φ")


def plot_matches(record: dict[str, Any], folder: Path) -> None:
    distances, weights = np.array(record["distances"]), np.array(record["matches"])
    cells = [
        (s, t, round(float(d), 4), round(float(weights[s, t]), 4))
        for (s, t), d in np.ndenumerate(distances)
    ]
    write_csv(folder / "subspace_matches.csv", ("source", "target", "distance", "weight"), cells)
    rows, columns = distances.shape
    with figure(folder / "subspace_matches.png", 3.4 + 0.4 * columns, 2.2 + 0.4 * rows) as canvas:
        axes = canvas.subplots()
        canvas.colorbar(
            axes.imshow(distances, cmap="Blues_r", alpha=0.6), label="Grassmann distance"
        )
        for source, target, distance, weight in cells:
            axes.text(target, source, f"{distance:.2f}", ha="center", va="center", fontsize=8)
            if weight:
                corner = (target - 0.46, source - 0.46)
                axes.add_patch(Rectangle(corner, 0.92, 0.92, fill=False, color=RED, lw=2))
        axes.set(xticks=range(columns), yticks=range(rows), title="Matches are outlined")
        axes.set(xlabel="target subspace", ylabel="source subspace")
