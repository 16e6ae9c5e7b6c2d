"""Office-31 folders to features, against eager fp32 PyTorch with ImageFolder and DataLoader.

Usage: extraction.py BACKBONE PRECISION... (auto or fp32). The peer gets its quickest batch size
and number of workers. subalign's time includes checking and packing the images.
"""

import operator
import sys

import numpy as np
import timm
import torch
from torch.utils.data import DataLoader, Subset
from torch.utils.flop_counter import FlopCounterMode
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


def ceiling(network):
    """The rate at which this machine multiplies large matrices bounds any implementation."""
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, 224, 224))
    square = torch.randn(2048, 2048)
    for name, a, b in (
        ("bf16", *[square.bfloat16()] * 2),
        ("fp32", *square.repeat(2, 1, 1).numpy()),
    ):
        rate = 2 * 2048**3 / min(timed(operator.matmul, a, b)[0] for _ in range(10))
        print(
            f"{name}: {rate / 1e9:.0f} GFLOP/s, or {rate / counter.get_total_flops():.0f} images/s"
        )


def our_features(backbone, precision):
    source, target, later = (f"office31/{domain}" for domain in DOMAINS)
    keys = {"data.source": source, "data.target": target, "data.later_targets": [later]}
    keys |= {"tafe.backbone": backbone, "compute.device": "cpu", "compute.precision": precision}
    with scratch() as folder:
        work, settings = Workspace(folder), Settings().updated(keys)
        steps = (download, train_tafe, extract_features)
        seconds = sum(timed(step, work, settings)[0] for step in steps)
        first = StoredDomain(work.features.source)
        domains = [(first.features[:], first.labels)]
        for number in (0, 1):
            features = StoredDomain(work.features.target(number)).features[:]
            domains.append((features, Answers.load(work.answers / str(number)).labels))
    return seconds, domains


def main(backbone, *precisions):
    sized = {"img_size": 224} if "dinov2" in backbone else {}
    network = timm.create_model(backbone, pretrained=True, num_classes=0, **sized).eval()
    config = timm.data.resolve_model_data_config(network) | {"input_size": (3, 224, 224)}
    transform = timm.data.create_transform(**config)
    folders = [ImageFolder(catalogue_folder() / f"office31/{d}/images", transform) for d in DOMAINS]
    trials = {
        (size, workers): timed(
            peer_features, network, Subset(folders[0], range(96)), size, workers
        )[0]
        for size in (32, 16, 8, 4, 2)
        for workers in (0, 1)
    }
    print("peer, images/s by (batch, workers):", {k: round(96 / t, 1) for k, t in trials.items()})
    best = min(trials, key=trials.get)
    peer, theirs = timed(lambda: [(peer_features(network, f, *best), f.targets) for f in folders])

    ceiling(network)
    print(f"peer's source-only accuracy: {accuracy(theirs):.2f}")
    for precision in precisions:
        seconds, ours = our_features(backbone, precision)
        compare(f"{backbone}, precision {precision}, accuracy {accuracy(ours):.2f}", seconds, peer)


if __name__ == "__main__":
    main(*sys.argv[1:])
