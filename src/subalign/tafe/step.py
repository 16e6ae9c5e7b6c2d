"""The train_tafe and extract_features steps. Feature files pass through without loading torch."""

import shutil
from pathlib import Path

from subalign.core import domains
from subalign.core.domains import StoredDomain
from subalign.core.storage import remove, replacing_folder, write_arrays, write_index
from subalign.core.workspace import Workspace
from subalign.settings import ComputeSettings, Settings
from subalign.tafe.spec import INDEX, SavedTafe


def train_tafe(workspace: Workspace, settings: Settings) -> None:
    source = StoredDomain(workspace.prepared.source)
    scratch = workspace.checkpoints / "train_tafe"
    with replacing_folder(workspace.tafe) as out:
        if source.holds_images:
            from subalign.tafe.fitting import fit_networks

            fit_networks(source, StoredDomain(workspace.prepared.target()), settings, out, scratch)
        else:
            write_index(out / INDEX, {"spec": None, "networks": [], "parameters": 0, "notes": []})
    remove(scratch)


def extract_features(workspace: Workspace, settings: Settings) -> None:
    tafe = SavedTafe(workspace.tafe)
    scratch = workspace.checkpoints / "extract_features"
    with replacing_folder(workspace.features.root) as out:
        extract_domains(tafe, workspace.prepared.root, out, settings.compute, scratch)
    remove(scratch)


def extract_domains(
    tafe: SavedTafe, prepared: Path, out: Path, compute: ComputeSettings, scratch: Path
) -> None:
    """Give each domain under `prepared` a folder of features at the same place under `out`."""
    names = sorted(index.parent.relative_to(prepared) for index in prepared.rglob(domains.INDEX))
    for name in names:
        (out / name).mkdir(parents=True, exist_ok=True)
    if tafe.spec:
        from subalign.tafe.extraction import write_features

        write_features(tafe, prepared, names, out, compute, scratch)
    for name in names:
        domain = StoredDomain(prepared / name)
        if not tafe.spec:
            shutil.copyfile(domain.features.path, out / name / domains.FEATURES)
        kept = {key: array for key, array in domain.table.items() if key in ("labels", "held_out")}
        write_arrays(out / name / domains.TABLE, kept)
        info = {key: domain.info[key] for key in ("count", "schema") if key in domain.info}
        made_from = {"samples": domain.identity, "tafe": tafe.identity}
        write_index(out / name / domains.INDEX, info | made_from)
