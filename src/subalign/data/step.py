"""The download step."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from subalign.core.arrays import Indices, Mask, sample_indices
from subalign.core.domains import stored_identity
from subalign.core.errors import SubalignError, listing
from subalign.core.limits import MAX_CLASSES, refuse_above
from subalign.core.storage import replacing_folder
from subalign.core.workspace import Domains, Workspace
from subalign.data.answers import Answers
from subalign.data.labels import UNLABELLED, encode, match_target, source_classes
from subalign.data.listing import ImageListing, Listing, Schema
from subalign.data.readers import open_domain
from subalign.data.staging import Staged, stage
from subalign.data.watching import refuse_root_visible_to_git, refuse_unwatched
from subalign.settings import Settings

Opener = Callable[[str, Schema | None], Listing]

_HELD_OUT_EVERY = 10
_MOST_HELD_OUT = 1000


def download(workspace: Workspace, settings: Settings, opener: Opener | None = None) -> None:
    """Write each domain for the steps that follow, and the targets' answers for evaluation."""
    data = settings.data
    if workspace.watched_by_dvc:
        refuse_root_visible_to_git(Path(data.root))
    read = opener or partial(open_input, workspace, settings)
    with (
        replacing_folder(workspace.prepared.root) as prepared,
        replacing_folder(workspace.answers) as answers,
    ):
        folders = Domains(prepared)
        folders.later.mkdir()
        source = read(data.source, None)
        schema, skipped, faults = _schema(source, []), list[str](), list[str]()
        # Every domain is checked before any fault is raised, so that one run names them all.
        with _noting(faults):
            schema, skipped = _store_source(source, folders.source, settings)
        has_source = not faults
        for number, name in enumerate([data.target, *data.later_targets]):
            with _noting(faults):
                domain, folder = read(name, schema), folders.target(number)
                if not has_source:
                    _stage(domain, folder, settings)
                    continue
                target = store_target(domain, folder, schema, settings)
                replace(target, skipped=skipped + target.skipped).save(answers / str(number))
            skipped = []
        if faults:
            raise SubalignError("\n".join(dict.fromkeys(faults)))


@contextmanager
def _noting(faults: list[str]) -> Iterator[None]:
    try:
        yield
    except SubalignError as error:
        faults.append(str(error))


def _schema(source: Listing, classes: list[str]) -> Schema:
    if isinstance(source, ImageListing):
        return Schema(classes or source_classes(source.labels), codes=source.codes)
    return Schema(classes, source.width, source.columns)


def open_input(
    workspace: Workspace, settings: Settings, name: str, schema: Schema | None
) -> Listing:
    domain = open_domain(name, settings.data, schema)
    if workspace.watched_by_dvc:
        refuse_unwatched(name, domain, Path(settings.data.root))
    return domain


def _stage(domain: Listing, folder: Path, settings: Settings) -> Staged:
    folder.parent.mkdir(parents=True, exist_ok=True)
    return stage(domain, _scratch(folder), settings.data.skip_unreadable)


def _scratch(folder: Path) -> Path:
    return folder.with_name(".unordered.npy")


def _store_source(domain: Listing, folder: Path, settings: Settings) -> tuple[Schema, list[str]]:
    staged = _stage(domain, folder, settings)
    classes = source_classes(staged.labels)
    refuse_above(MAX_CLASSES, len(classes), f"{domain.origin}: number of classes")
    if len(classes) < 2:
        raise SubalignError(
            f"{domain.origin}: a source needs at least two classes, but it has "
            + (f"one class, {classes[0]!r}" if classes else "no labels")
        )
    labels = encode(staged.labels, classes)
    if unlabelled := [staged.names[i] for i in np.flatnonzero(labels == UNLABELLED)]:
        raise SubalignError(
            listing(f"{domain.origin}: these source samples have no class", unlabelled)
        )
    schema = _schema(domain, classes)
    order = np.lexsort((labels, staged.digests))
    table = {"labels": labels[order], "held_out": held_out(labels[order])}
    staged.store(folder, order, table, schema=asdict(schema))
    _scratch(folder).unlink(missing_ok=True)
    return schema, staged.skipped


def held_out(labels: Indices) -> Mask:
    """Every tenth sample of each class. The content order is already a random one."""
    mask = np.zeros(len(labels), bool)
    head = labels[: _HELD_OUT_EVERY * _MOST_HELD_OUT]
    for label in np.unique(head):
        mask[np.flatnonzero(head == label)[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]] = True
    return mask


def store_target(domain: Listing, folder: Path, schema: Schema, settings: Settings) -> Answers:
    staged = _stage(domain, folder, settings)
    scored, order = staged, _task_order(domain.origin, staged, settings)
    wanted = max(1, round(settings.data.target_fraction * len(order)))
    staged.store(folder, order[sample_indices(len(order), wanted, settings.seed)], {})
    if isinstance(domain, ImageListing) and domain.test:
        scored = _stage(domain.test, folder, settings)
        order = _task_order(domain.origin, scored, settings)
    if scored is not staged or wanted < len(order):
        scored.store(folder / "test", order, {})
    _scratch(folder).unlink(missing_ok=True)
    labels, unknown = match_target(domain.origin, [scored.labels[i] for i in order], schema.classes)
    samples = stored_identity(folder / "test" if (folder / "test").exists() else folder)
    return Answers(domain.origin, samples, scored.names, order, labels, unknown, scored.skipped)


def _task_order(origin: str, staged: Staged, settings: Settings) -> Indices:
    """Content order, cut down to `data.target_classes` where that makes a partial task."""
    order, classes = staged.content_order(), settings.data.target_classes
    if not classes:
        return order
    codes = encode(staged.labels, classes)
    if absent := [name for i, name in enumerate(classes) if i not in codes]:
        raise SubalignError(f"data.target_classes: {origin} has no {', '.join(absent)}")
    return np.compress(codes[order] != UNLABELLED, order)
