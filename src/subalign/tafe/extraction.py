"""Extracting a whole domain's features, reusing and resuming earlier work."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from subalign.core.arrays import Matrix
from subalign.core.domains import FEATURES, SOURCE_ONLY_FEATURES, StoredDomain
from subalign.core.progress import progress
from subalign.core.rows import write_rows
from subalign.core.storage import fingerprint
from subalign.core.workspace import cache_folder
from subalign.settings import ComputeSettings
from subalign.tafe import distributed
from subalign.tafe.feature_cache import FeatureCache, open_cache
from subalign.tafe.hardware import Hardware, choose_hardware
from subalign.tafe.inference import Featuriser, load_extractor, precision
from subalign.tafe.provenance import EXTRACTION_CODE, code_version
from subalign.tafe.spec import TAFE, SavedTafe, weights_file

_BATCHES_PER_SAVE = 24


def write_features(
    tafe: SavedTafe,
    prepared: Path,
    names: list[Path],
    out: Path,
    compute: ComputeSettings,
    scratch: Path,
) -> None:
    if distributed.needs_launch(compute):
        paths = {"tafe": tafe.folder, "prepared": prepared, "out": out, "scratch": scratch}
        job = {"step": "extract_features", "names": [str(name) for name in names]}
        distributed.launch(job | {key: str(path) for key, path in paths.items()}, compute, scratch)
        return
    # A frozen backbone's features serve other runs too. A trained network's serve only this one.
    cache = scratch if tafe.was_trained else cache_folder() / "features"
    for network in tafe.networks:
        extractor = _DomainExtractor(tafe, network, choose_hardware(compute), cache)
        file = FEATURES if network == TAFE else SOURCE_ONLY_FEATURES
        for name in names:
            task = f"{network} features of {name.as_posix()}"
            extractor.write(StoredDomain(prepared / name), out / name / file, task)


class _DomainExtractor:
    """Every process takes a part of the work. The first alone touches the cache and the output."""

    def __init__(self, tafe: SavedTafe, network: str, hardware: Hardware, cache: Path) -> None:
        assert tafe.spec is not None
        self._spec, self._hardware = tafe.spec, hardware
        self._weights = weights_file(tafe.folder, network)
        key = fingerprint(
            asdict(tafe.spec),
            tafe.info["files"][self._weights.name],
            [hardware.device.type, str(precision(tafe.spec, hardware))],
            code_version(EXTRACTION_CODE),
        )
        self._cache_file = cache / f"{key}.sqlite"

    @cached_property
    def _featuriser(self) -> Featuriser:
        return Featuriser(self._spec, load_extractor(self._spec, self._weights), self._hardware)

    def write(self, domain: StoredDomain, path: Path, task: str) -> None:
        digests = [digest.tobytes() for digest in domain.table["digests"]]
        first = distributed.rank() == 0
        with open_cache(self._cache_file) if first else nullcontext() as cache:
            missing = [i for i, key in enumerate(digests) if cache and cache.get(key) is None]
            missing = distributed.from_first(missing)
            with progress(task, len(domain), len(domain) - len(missing)) as advance:
                for indices, features in self._compute(domain, missing):
                    if cache:
                        cache.put(zip([digests[i] for i in indices], features, strict=True))
                        advance(len(indices))
            if cache:
                write_rows(path, _cached_rows(cache, digests))

    def _compute(
        self, domain: StoredDomain, missing: list[int]
    ) -> Iterator[tuple[list[int], Matrix]]:
        if not missing:
            return
        world = distributed.world_size()
        at_once = self._featuriser.batch_size * self._featuriser.parallel_batches
        round_size = distributed.from_first(at_once) * _BATCHES_PER_SAVE * world
        for start in range(0, len(missing), round_size):
            indices = missing[start : start + round_size]
            equal_parts = np.resize(indices, (world, -(-len(indices) // world)))
            own = self._featuriser(domain.images(equal_parts[distributed.rank()].tolist()))
            everyone = distributed.gather(torch.from_numpy(own).to(self._hardware.device))
            yield indices, everyone[: len(indices)].cpu().numpy()


def _cached_rows(cache: FeatureCache, digests: list[bytes]) -> Iterator[Matrix]:
    for digest in digests:
        row = cache.get(digest)
        assert row is not None
        yield row[None]
