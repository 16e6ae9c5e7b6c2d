"""Preparing a domain pair's networks: built, trained if the recipe says so, and saved."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import nn

from subalign.core.arrays import stratified_indices
from subalign.core.domains import StoredDomain
from subalign.core.storage import fingerprint, remove, write_arrays, write_index
from subalign.learning.probe import fit_probe
from subalign.settings import Settings
from subalign.tafe import backbones, distributed, recipe
from subalign.tafe.backbones import Extractor
from subalign.tafe.checkpoints import Checkpoints, save_tensors
from subalign.tafe.hardware import Hardware, choose_hardware, naming_on_out_of_memory
from subalign.tafe.learner import Learner
from subalign.tafe.objective import Objective
from subalign.tafe.provenance import TRAINING_CODE, code_version
from subalign.tafe.spec import DIGITS, INDEX, TAFE, NetworkSpec, classifier_file, weights_file
from subalign.tafe.training import Trainer

_PROBE_SAMPLE = 4000


def fit_networks(
    source: StoredDomain, target: StoredDomain, settings: Settings, out: Path, scratch: Path
) -> None:
    name = recipe.backbone_name(settings, source.info["typical_side"])
    trained = recipe.is_trained(settings, name)
    if trained and distributed.needs_launch(settings.compute):
        chosen = settings.model_dump(
            include={"seed": True, "recipe": True, "tafe": True, "data": {"class_shares"}}
        )
        paths = {"source": source.folder, "target": target.folder, "out": out, "scratch": scratch}
        job = {"step": "train_tafe", "settings": chosen, **{k: str(p) for k, p in paths.items()}}
        distributed.launch(job, settings.compute, scratch)
        return
    hardware = choose_hardware(settings.compute)
    with torch.random.fork_rng([]), naming_on_out_of_memory("tafe.batch_size or tafe.image_size"):
        torch.manual_seed(settings.seed)
        if name == DIGITS:
            side = min(domain.info["typical_side"] for domain in (source, target))
            spec = backbones.digit_spec(recipe.digit_size(settings, side), settings.follows_paper)
            extractor = backbones.build(spec)
        else:
            size = None if settings.tafe.image_size == "auto" else settings.tafe.image_size
            spec, extractor = backbones.pretrained(name, size)
        info = {
            "spec": asdict(spec),
            "networks": [TAFE],
            "parameters": sum(weight.numel() for weight in extractor.parameters()),
            "notes": [],
        }
        if trained:
            info |= _train(source, target, spec, extractor, settings, hardware, out, scratch)
        else:
            save_tensors(weights_file(out, TAFE), extractor.state_dict())
    if distributed.rank() == 0:
        write_index(out / INDEX, info)


def _train(
    source: StoredDomain,
    target: StoredDomain,
    spec: NetworkSpec,
    extractor: Extractor,
    settings: Settings,
    hardware: Hardware,
    out: Path,
    scratch: Path,
) -> dict[str, object]:
    classes = len(source.info["schema"]["classes"])
    plan = recipe.choose_recipe(settings, spec.backbone, len(source) + len(target), classes)
    key = fingerprint(
        [asdict(plan), asdict(spec), settings.tafe.backbone, source.identity, target.identity],
        [hardware.device.type, hardware.bfloat16, distributed.world_size()],
        code_version(TRAINING_CODE),
    )
    if distributed.rank() == 0:
        for stale in set(scratch.glob("training-*")) - {scratch / f"training-{key}"}:
            remove(stale)
    objective = Objective(source, target, spec, plan, hardware.device)
    classifier = _initial_classifier(extractor, objective, classes, hardware)
    if hardware.device.type == "cuda" and distributed.world_size() > 1:
        extractor = nn.SyncBatchNorm.convert_sync_batchnorm(extractor)
    learner = Learner(extractor, classifier, plan, hardware)
    trainer = Trainer(learner, objective, Checkpoints(scratch / f"training-{key}"))
    networks = []
    for network in trainer.networks():
        networks.append(network)
        if distributed.rank() == 0:
            save_tensors(weights_file(out, network), extractor.state_dict())
            weight, bias = (p.detach().cpu().numpy() for p in (classifier.weight, classifier.bias))
            write_arrays(classifier_file(out, network), {"weight": weight.T, "bias": bias})
    return {"networks": networks, "notes": trainer.notes}


@torch.no_grad()
def _initial_classifier(
    extractor: Extractor, objective: Objective, classes: int, hardware: Hardware
) -> nn.Linear:
    """A pretrained backbone gets a fitted classifier: a random one's gradients would damage it."""
    if objective.recipe.digits:
        return nn.Linear(backbones.DIGIT_FEATURES, classes)
    labels = objective.labels[objective.trainable].numpy()
    chosen = stratified_indices(labels, _PROBE_SAMPLE, objective.recipe.seed)
    extractor.to(hardware.device).eval()
    batches = objective.trainable[chosen].split(objective.recipe.source_batch)
    with hardware.autocast():
        parts = [extractor(objective.source.centre(objective.source[b])).cpu() for b in batches]
    weight, bias = distributed.from_first(fit_probe(np.concatenate(parts), labels[chosen]))
    classifier = nn.Linear(*weight.shape)
    classifier.weight.copy_(torch.from_numpy(weight.T))
    classifier.bias.copy_(torch.from_numpy(bias))
    return classifier
