"""What each extra brings: the default method without it, or with one that was not kept.

Usage: extras.py digits|features
"""

import sys
from contextlib import nullcontext
from itertools import permutations
from unittest.mock import patch

import numpy as np
import torch
from PIL import ImageOps
from sklearn.neighbors import kneighbors_graph
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from measure import scratch
from subalign import AdaptiveClassifier
from subalign.alignment import class_space
from subalign.alignment.predictor import Embedding
from subalign.core.arrays import unit_rows
from subalign.core.domains import StoredDomain
from subalign.core.workspace import Workspace
from subalign.data.answers import Answers
from subalign.data.catalogue import ENTRIES, open_catalogue
from subalign.data.images import decode
from subalign.data.step import download
from subalign.settings import Settings
from subalign.tafe import backbones
from subalign.tafe.hardware import choose_hardware
from subalign.tafe.inference import Featuriser, as_images, read_pixels
from subalign.tafe.learner import Learner
from subalign.tafe.spec import SavedTafe
from subalign.tafe.step import train_tafe

DIGIT_RUNS = [*(("optdigits", "mnist5k", seed) for seed in range(3)), ("mnist", "usps", 0)]
REMOVED = {
    "default": nullcontext(),
    "without signed square roots": patch.object(
        Embedding, "compress", staticmethod(lambda rows, xp=np: unit_rows(rows))
    ),
    "without smoothing over neighbours": patch.object(class_space, "_NEIGHBOUR_WEIGHT", 0),
    "without the ensemble": patch.object(class_space, "_DIMS", (256,)),
}


def trained_accuracies(source, target, seed):
    """The TAFE's own classifier, as it is, on one view, and with its weights averaged."""
    seen, update = {}, Learner.update

    def averaging(learner, *arguments):
        update(learner, *arguments)
        if not seen:
            ema = get_ema_multi_avg_fn(0.99)
            seen["last"] = learner.network
            seen["mean"] = AveragedModel(learner.network, multi_avg_fn=ema, use_buffers=True)
        seen["mean"].update_parameters(learner.network)

    with scratch() as folder, patch.object(Learner, "update", averaging):
        work = Workspace(folder)
        settings = Settings().updated({"data.source": source, "data.target": target, "seed": seed})
        download(work, settings)
        train_tafe(work, settings)
        spec, test = SavedTafe(work.tafe).spec, StoredDomain(work.prepared.scored())
        images = as_images(torch.tensor(read_pixels(spec, test.images(range(len(test))))))
        truth = Answers.load(work.answers / "0").labels

    @torch.inference_mode()
    def accuracy(network, views=backbones.TwoViews):
        extractor, classifier = network.eval()
        logits = torch.cat([classifier(views(extractor)(batch)) for batch in images.split(64)])
        return round(100 * float(np.mean(logits.argmax(1).numpy() == truth)), 2)

    return {
        "default": accuracy(seen["last"]),
        "without the second view": accuracy(seen["last"], lambda extractor: extractor),
        "with weight averaging": accuracy(seen["mean"].module),
    }


def digits():
    for run in DIGIT_RUNS:
        print(*run, trained_accuracies(*run), flush=True)


def propagated(probabilities, rows):
    """Label propagation (Zhou et al., 2004) on the target's ten nearest neighbours."""
    graph, spread = kneighbors_graph(unit_rows(rows), 10) / 10, probabilities
    for _ in range(20):
        spread = (graph @ spread + probabilities) / 2
    return spread


def adapted_accuracies(domains):
    """The mean over every pair: as it is, and after label propagation."""
    found = []
    for (source, labels), (target, truth) in permutations(domains, 2):
        sides = np.repeat([1, -1], [len(source), len(target)])
        hidden = np.concatenate([labels, labels[:1].repeat(len(target))])
        model = AdaptiveClassifier().fit(np.concatenate([source, target]), hidden, sides)
        plain = model.predict_proba(target)
        each = (plain, propagated(plain, target))
        found.append([np.mean(model.classes_[p.argmax(1)] == truth) for p in each])
    return (100 * np.mean(found, 0)).round(2)


def features():
    def listings(data_set):
        return [open_catalogue(name, None) for name in ENTRIES if name.startswith(data_set)]

    def ablate(name, domains):
        for extra, change in REMOVED.items():
            with change:
                plain, after = adapted_accuracies(domains)
            print(f"{name}, {extra}: {plain}", flush=True)
            if extra == "default":
                print(f"{name}, with label propagation: {after}")

    blocks = [next(domain.blocks()) for domain in listings("office-caltech10-surf")]
    ablate("SURF", [(block.values, np.array(block.labels)) for block in blocks])
    network = backbones.pretrained("resnet50.tv_in1k", None)
    extract, office = (
        Featuriser(*network, choose_hardware(Settings().compute)),
        listings("office31"),
    )
    plain = [(extract(domain.images), np.array(domain.labels)) for domain in office]
    ablate("Office-31", plain)
    flipped = [
        np.concatenate(
            [
                extract([np.asarray(ImageOps.mirror(decode(p))) for p in part])
                for part in np.array_split(domain.images, 20)
            ]
        )
        for domain in office
    ]
    both = [
        ((rows + more) / 2, labels) for (rows, labels), more in zip(plain, flipped, strict=True)
    ]
    print(f"Office-31, with test-time flips: {adapted_accuracies(both)[0]}")


if __name__ == "__main__":
    {"digits": digits, "features": features}[sys.argv[1]]()
