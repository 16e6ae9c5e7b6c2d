"""report.html: one file that says what was done and whether it helped."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import ImageOps

from subalign.core.arrays import Indices
from subalign.core.domains import StoredDomain
from subalign.core.storage import read_arrays, read_json, write_text
from subalign.core.workspace import Workspace
from subalign.data.answers import Answers
from subalign.data.images import decode
from subalign.evaluation.step import DETAILS, summary
from subalign.model import load
from subalign.settings import Settings

_GALLERY = 18
_THUMBNAIL = (112, 112)
_LARGEST_CONFUSION = 70
_PLOTS = {
    "tsne": "Both domains in two dimensions. Crosses should sit on circles of their own colour.",
    "dimension_sweep": "The alignment alone, at each subspace dimension.",
    "phi_convergence": "How far the alignment matrix Φ moved from its closed form.",
    "subspace_matches": "Distances between the source's subspaces and the target's.",
}


def write_report(workspace: Workspace, settings: Settings) -> str:
    model, metrics = load(workspace.model), read_json(workspace.metrics)
    record = model.targets[model.main_target].record
    answers = Answers.load(workspace.answers / str(model.main_target))
    samples = StoredDomain(workspace.prepared.scored(model.main_target))
    details = read_arrays(workspace.results / DETAILS)
    names = [*model.classes, *answers.unknown_classes]

    def cards(indices: Indices) -> list[dict[str, Any]]:
        return [
            {
                "name": answers.names[answers.positions[i]],
                "label": names[details["labels"][i]],
                "before": names[details["before"][i]],
                "truth": names[answers.labels[i]] if answers.labels[i] >= 0 else None,
                "confidence": details["confidence"][i],
                "image": _thumbnail(samples, i),
            }
            for i in indices[:_GALLERY].tolist()
        ]

    by_confidence = np.argsort(details["confidence"], kind="stable")
    changed = by_confidence[(details["labels"] != details["before"])[by_confidence]]
    shown = [
        name for name in _PLOTS if name != "subspace_matches" or np.size(record["distances"]) > 1
    ]
    plots = {_PLOTS[name]: workspace.plots / f"{name}.png" for name in shown}
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    templates.filters["percent"] = "{:.1%}".format
    page = templates.get_template("report.html.jinja").render(
        model=model,
        metrics=metrics,
        record=record,
        answers=answers,
        names=names,
        plots={text: _data_url("png", p.read_bytes()) for text, p in plots.items() if p.exists()},
        confusion=_confusion(details["labels"], answers.labels, len(model.classes)),
        least_sure=cards(by_confidence),
        changed=cards(changed[::-1]),
    )
    write_text(workspace.report, page)
    return closing_lines(metrics, workspace.root)


def closing_lines(metrics: dict[str, Any], folder: Path) -> str:
    return f"{summary(metrics)}\nsee {folder / 'report.html'} and {folder / 'predictions.csv'}"


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _thumbnail(samples: StoredDomain, index: int) -> str | None:
    if not samples.holds_images:
        return None
    buffer = BytesIO()
    ImageOps.contain(decode(samples.images([index])[0]), _THUMBNAIL).save(buffer, "JPEG")
    return _data_url("jpeg", buffer.getvalue())


def _confusion(predicted: Indices, truth: Indices, classes: int) -> dict[int, list[int]]:
    if classes > _LARGEST_CONFUSION:
        return {}
    present = np.unique(truth[truth >= 0]).tolist()
    return {c: np.bincount(predicted[truth == c], minlength=classes).tolist() for c in present}
