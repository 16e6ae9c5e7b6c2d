"""The align step, and the same for one more target of a saved model."""

from subalign.alignment.progressive import Pool, adapt_first, adapt_next
from subalign.core.domains import StoredDomain
from subalign.core.errors import SubalignError
from subalign.core.storage import replacing_folder
from subalign.core.workspace import Workspace
from subalign.data.listing import Schema
from subalign.model import Model, save_model
from subalign.settings import Settings
from subalign.subspaces.step import load_candidates
from subalign.tafe.spec import SavedTafe


def align(workspace: Workspace, settings: Settings) -> None:
    features, tafe = workspace.features, SavedTafe(workspace.tafe)
    source = StoredDomain(features.source)
    if source.info["tafe"] != tafe.identity:
        raise SubalignError(f"{features.root} came from another network: run extract_features")
    first, *later = (StoredDomain(features.target(n)) for n in features.target_numbers())
    pairs = load_candidates(workspace.subspaces, source, first)
    adaptation, pool = adapt_first(source, first, pairs, tafe, settings)
    targets = [adaptation]
    for target in later:
        adaptation, pool = adapt_next(pool, targets, target, tafe, settings)
        targets.append(adaptation)
    with replacing_folder(workspace.model) as folder:
        save_model(folder, Schema(**source.info["schema"]), targets, 0, settings, tafe, vars(pool))


def align_further(workspace: Workspace, settings: Settings, model: Model) -> None:
    target = StoredDomain(workspace.features.target(len(model.targets)))
    adaptation, pool = adapt_next(
        Pool(**model.memory()), model.targets, target, model.tafe, settings
    )
    with replacing_folder(workspace.model) as folder:
        targets = [*model.targets, adaptation]
        save_model(
            folder, model.schema, targets, len(model.targets), settings, model.tafe, vars(pool)
        )
