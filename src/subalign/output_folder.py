"""The folder given to `--out`. Work happens beside its contents, which change only at the end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from subalign.core.errors import SubalignError, listing
from subalign.core.storage import move_into_place, read_json, remove, write_json
from subalign.core.workspace import Workspace
from subalign.data.answers import Answers
from subalign.model import foreign_files

_PRIVATE = ".subalign"
_OUTPUTS = ("model", "predictions.csv", "metrics.json", "sizes.json", "report.html")
_FOLDERS = ("plots", "results")


def scored_targets(out: Path) -> Workspace:
    """Features and labels of a run's labelled targets, kept so that `extend` can score them."""
    return Workspace(out / _PRIVATE / "scored")


@contextmanager
def working_in(out: Path, inputs: Sequence[str]) -> Iterator[Workspace]:
    _refuse_overlap(out, [Path(name) for name in inputs])
    _refuse_overwriting(out, [Path(name) for name in _OUTPUTS])
    private = out / _PRIVATE
    private.mkdir(parents=True, exist_ok=True)
    (private / ".gitignore").write_text("*\n")
    workspace = Workspace(private / "work")
    workspace.checkpoints = private / "checkpoints"
    try:
        lock = FileLock(private / "lock").acquire(blocking=False)
    except Timeout:
        raise SubalignError(f"another run is writing to {out}") from None
    with lock:
        remove(workspace.root)
        try:
            yield workspace
            _publish(workspace, out)
        finally:
            remove(workspace.root)
            with suppress(OSError):
                workspace.checkpoints.rmdir()


def _refuse_overlap(out: Path, inputs: Sequence[Path]) -> None:
    written = [out.resolve() / name for name in (*_OUTPUTS, _PRIVATE)]
    for path in (path.resolve() for path in inputs if path.exists()):
        if out.resolve().is_relative_to(path) or any(map(path.is_relative_to, written)):
            raise SubalignError(f"--out {out} would write into the input {path}: choose another")


def _published(out: Path) -> list[str]:
    record = out / _PRIVATE / "published.json"
    return list(read_json(record)) if record.exists() else []


def _refuse_overwriting(out: Path, names: Sequence[Path]) -> None:
    own = _published(out)
    foreign = [out / n for n in names if (out / n).exists() and n.as_posix() not in own]
    if (out / "model").is_dir():  # a model is known by its contents, wherever it came from
        foreign = [path for path in foreign if path != out / "model"] + foreign_files(out / "model")
    if foreign:
        heading = "subalign did not write these, and will not replace them. Choose another --out"
        raise SubalignError(listing(heading, [str(path) for path in foreign]))


def _publish(workspace: Workspace, out: Path) -> None:
    drafts = (
        workspace.model,
        workspace.predictions,
        workspace.metrics,
        workspace.sizes,
        workspace.report,
    )
    moves = dict(zip(map(Path, _OUTPUTS), drafts, strict=True))
    for folder in _FOLDERS:
        moves |= {Path(folder, file.name): file for file in (workspace.root / folder).iterdir()}
    _refuse_overwriting(out, list(moves))
    earlier, names = _published(out), [name.as_posix() for name in moves]
    record = out / _PRIVATE / "published.json"
    write_json(record, sorted({*earlier, *names}))
    for name, draft in moves.items():
        (out / name).parent.mkdir(exist_ok=True)
        move_into_place(draft, out / name)
    for stale in set(earlier) - set(names):
        if Path(stale).parent.name in _FOLDERS and len(Path(stale).parts) == 2:
            (out / stale).unlink(missing_ok=True)
    write_json(record, names)
    _keep_scored_targets(workspace, scored_targets(out))


def _keep_scored_targets(workspace: Workspace, kept: Workspace) -> None:
    remove(kept.root)
    for number in workspace.features.target_numbers():
        answers = workspace.answers / str(number)
        if (Answers.load(answers).labels >= 0).any():
            features = (workspace.features.scored(number), kept.features.target(number))
            for draft, place in (features, (answers, kept.answers / str(number))):
                place.parent.mkdir(parents=True, exist_ok=True)
                draft.rename(place)
