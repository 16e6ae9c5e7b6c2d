"""A saved model applied to new input, a batch at a time."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from subalign.core.arrays import Matrix
from subalign.core.errors import SubalignError, listing
from subalign.core.progress import say
from subalign.data.images import ImageSource
from subalign.data.listing import FeatureListing, ImageListing
from subalign.data.readers import open_domain
from subalign.data.staging import checked_blocks, inspect_image
from subalign.model import Model
from subalign.settings import ComputeSettings, Settings
from subalign.tafe.spec import SOURCE_ONLY, TAFE, weights_file

if TYPE_CHECKING:
    from subalign.tafe.inference import Featuriser

_IMAGES_AT_ONCE = 256


class Prediction(NamedTuple):
    path: str
    label: str
    confidence: float


def network_name(model: Model, target: int | None) -> str:
    return SOURCE_ONLY if model.predictor(target).source_only_network else TAFE


def predict_path(
    model: Model, name: str, target: int | None, settings: Settings
) -> Iterator[Prediction]:
    predictor = model.predictor(target)
    domain = open_domain(name, settings.data, model.schema)
    blocks: Iterator[tuple[list[str], Matrix]]
    if isinstance(domain, FeatureListing):
        blocks = ((block.names, block.values) for block in checked_blocks(domain))
    else:
        featuriser = _featuriser(model, target, settings.compute)
        blocks = _image_features(domain.test or domain, featuriser, settings.data.skip_unreadable)
    return (
        Prediction(path, model.classes[row.argmax()], float(row.max()))
        for names, features in blocks
        for path, row in zip(names, predictor.probabilities(features), strict=True)
    )


def probabilities(
    model: Model, samples: Any, target: int | None, compute: ComputeSettings
) -> Matrix:
    if model.schema.width is None:
        featuriser = _featuriser(model, target, compute)
        images = [Path(s) if isinstance(s, str | PathLike) else np.asarray(s) for s in samples]
        starts = range(0, len(images), _IMAGES_AT_ONCE)
        rows = np.concatenate([featuriser(images[i : i + _IMAGES_AT_ONCE]) for i in starts])
    else:
        rows = np.asarray(samples, np.float32)
        if rows.shape[1:] != (model.schema.width,) or not np.isfinite(rows).all():
            raise SubalignError(f"expected finite rows of {model.schema.width} features")
    return model.predictor(target).probabilities(rows)


def _featuriser(model: Model, target: int | None, compute: ComputeSettings) -> "Featuriser":
    from subalign.tafe.hardware import choose_hardware
    from subalign.tafe.inference import Featuriser, load_extractor

    assert model.tafe.spec is not None
    network, hardware = network_name(model, target), choose_hardware(compute)
    key = f"{network} {hardware}"
    if key not in model.featurisers:
        extractor = load_extractor(model.tafe.spec, weights_file(model.tafe.folder, network))
        model.featurisers[key] = Featuriser(model.tafe.spec, extractor, hardware)
    featuriser: Featuriser = model.featurisers[key]
    return featuriser


def _image_features(
    domain: ImageListing, featuriser: "Featuriser", skip_unreadable: bool
) -> Iterator[tuple[list[str], Matrix]]:
    """Every readable image is answered. The others are named at the end."""
    unreadable = []
    for start in range(0, len(domain.names), _IMAGES_AT_ONCE):
        names = domain.names[start : start + _IMAGES_AT_ONCE]
        images: Sequence[ImageSource] = list(domain.images[start : start + _IMAGES_AT_ONCE])
        try:
            features = featuriser(images)
        except SubalignError:
            results = list(map(inspect_image, images))
            good = [i for i, result in enumerate(results) if isinstance(result, tuple)]
            unreadable += [f"{n}: {results[i]}" for i, n in enumerate(names) if i not in good]
            if not good:
                continue
            names, features = [names[i] for i in good], featuriser([images[i] for i in good])
        yield names, features
    if unreadable and not skip_unreadable:
        raise SubalignError(listing(f"{domain.origin} has unreadable images", unreadable))
    if unreadable:
        say(listing(f"{domain.origin}: skipped as unreadable", unreadable))
