"""Office-31 folders to features, against eager fp32 PyTorch with ImageFolder and DataLoader.

Usage: extraction.py BACKBONE [auto|fp32]. subalign's time includes checking and packing the images.
"""

import sys

import numpy as np
import timm
import torch
from torch.utils.data import DataLoader, Subset
from torchvision.datasets import ImageFolder

from measure import compare, scratch, timed
from subalign.core.domains import StoredDomain
from subalign.core.workspace import Workspace, catalogue_folder
from subalign.data.answers import Answers
from subalign.data.step import download
from subalign.learning.probe import fit_probe
from subalign.settings import Settings
from subalign.tafe.step import extract_features, train_tafe

DOMAINS = ("webcam", "amazon", "dslr")


@torch.inference_mode()
def peer_features(network, images, batch_size, workers):
    batches = DataLoader(images, batch_size, num_workers=workers)
    return torch.cat([network(batch) for batch, _ in batches]).numpy()


def accuracy(domains):
    (source, labels), *targets = domains
    weight, bias = fit_probe(source, labels)
    return 100 * np.mean(np.concatenate([(x @ weight + bias).argmax(1) == y for x, y in targets]))


def main(backbone, precision="auto"):
    sized = {"img_size": 224} if "dinov2" in backbone else {}
    network = timm.create_model(backbone, pretrained=True, num_classes=0, **sized).eval()
    config = timm.data.resolve_model_data_config(network) | {"input_size": (3, 224, 224)}
    transform = timm.data.create_transform(**config)
    folders = [ImageFolder(catalogue_folder() / f"office31/{d}/images", transform) for d in DOMAINS]
    trials = {
        (size, workers): timed(
            peer_features, network, Subset(folders[0], range(64)), size, workers
        )[0]
        for size in (32, 16, 8, 4)
        for workers in (0, 1)
    }
    print("peer, images/s by (batch, workers):", {k: round(64 / t, 1) for k, t in trials.items()})
    best = min(trials, key=trials.get)
    peer, theirs = timed(lambda: [(peer_features(network, f, *best), f.targets) for f in folders])

    source, target, later = (f"office31/{domain}" for domain in DOMAINS)
    keys = {"data.source": source, "data.target": target, "data.later_targets": [later]}
    keys |= {"tafe.backbone": backbone, "compute.device": "cpu", "compute.precision": precision}
    with scratch() as folder:
        work, settings = Workspace(folder), Settings().updated(keys)
        seconds = sum(
            timed(step, work, settings)[0] for step in (download, train_tafe, extract_features)
        )
        first = StoredDomain(work.features.source)
        ours = [(first.features[:], first.labels)] + [
            (
                StoredDomain(work.features.target(n)).features[:],
                Answers.load(work.answers / str(n)).labels,
            )
            for n in (0, 1)
        ]
    compare(f"{backbone}, precision {precision}", seconds, peer)
    print(f"source-only accuracy: subalign {accuracy(ours):.2f}, peer {accuracy(theirs):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
