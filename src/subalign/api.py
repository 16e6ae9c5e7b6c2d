"""The pipeline's steps in one process, without DVC."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from subalign.alignment.step import align, align_further
from subalign.core.domains import StoredDomain
from subalign.core.errors import SubalignError
from subalign.core.storage import read_json, remove
from subalign.core.workspace import Workspace
from subalign.data.step import download, open_input, store_target
from subalign.evaluation.report import closing_lines, write_report
from subalign.evaluation.step import evaluate
from subalign.model import Model, load
from subalign.output_folder import scored_targets, working_in
from subalign.settings import Settings
from subalign.subspaces.step import fit_subspaces
from subalign.tafe.step import extract_domains, extract_features, train_tafe

StrPath = str | PathLike[str]

_FIXED_BY_THE_MODEL = ("tafe", "sweep", "data.source", "data.target", "data.later_targets")


@dataclass(frozen=True)
class Run:
    folder: Path
    model: Model
    metrics: dict[str, Any]

    def __str__(self) -> str:
        return closing_lines(self.metrics, self.folder)


def adapt(
    source: StrPath, target: StrPath, out: StrPath, settings: Mapping[str, object] | None = None
) -> Run:
    """Adapt from `source` to `target`, each a path or a catalogue name.

    `settings` takes the keys of params.yaml, such as `{"subspace.dim": 16}`.
    """
    names = {"data.source": str(source), "data.target": str(target)}
    chosen = Settings().updated({"data.root": ".", **(settings or {}), **names})
    data = chosen.data
    inputs = [str(Path(data.root, n)) for n in (data.source, data.target, *data.later_targets)]
    with working_in(Path(out), inputs) as workspace:
        for step in (download, train_tafe, extract_features, fit_subspaces, align):
            step(workspace, chosen)
        from subalign.evaluation.sweep import sweep_dimensions
        from subalign.evaluation.tsne import plot_tsne

        for last_step in (plot_tsne, sweep_dimensions, evaluate, write_report):
            last_step(workspace, chosen)
    return _finished(Path(out))


def extend(
    model: StrPath, target: StrPath, out: StrPath, settings: Mapping[str, object] | None = None
) -> Run:
    """Add a target to a saved model. Its network is not trained again."""
    earlier = load(model)
    for key in settings or {}:
        if key in _FIXED_BY_THE_MODEL or key.partition(".")[0] in _FIXED_BY_THE_MODEL:
            raise SubalignError(f"{key}: it cannot be set when a model is extended")
    later = [*earlier.settings.data.later_targets, str(target)]
    task = {"data.root": ".", "data.target_classes": [], "data.target_fraction": 1.0}
    chosen = earlier.settings.updated({**task, **(settings or {}), "data.later_targets": later})
    number = len(earlier.targets)
    with working_in(Path(out), [str(Path(chosen.data.root, target))]) as workspace:
        domain = open_input(workspace, chosen, str(target), earlier.schema)
        answers = store_target(domain, workspace.prepared.target(number), earlier.schema, chosen)
        answers.save(workspace.answers / str(number))
        scratch = workspace.checkpoints / "extract_features"
        extract_domains(
            earlier.tafe, workspace.prepared.root, workspace.features.root, chosen.compute, scratch
        )
        remove(scratch)
        align_further(workspace, chosen, earlier)
        _recall_earlier_targets(earlier, workspace)
        evaluate(workspace, chosen)
        write_report(workspace, chosen)
    return _finished(Path(out))


def _recall_earlier_targets(model: Model, workspace: Workspace) -> None:
    """A model holds no target labels, but the run that made it may still lie beside it."""
    home = model.folder.resolve().parent
    in_pipeline = model.folder.resolve() == Workspace(home.parent).model
    run = Workspace(home.parent) if in_pipeline else scored_targets(home)
    for number in run.features.target_numbers():
        features = run.features.scored(number)
        if (
            number < len(model.targets)
            and StoredDomain(features).info["tafe"] == model.tafe.identity
        ):
            for folder, place in (
                (features, workspace.features.target(number)),
                (run.answers / str(number), workspace.answers / str(number)),
            ):
                shutil.copytree(folder, place, copy_function=shutil.copyfile)


def _finished(out: Path) -> Run:
    return Run(out, load(out), read_json(out / "metrics.json"))
