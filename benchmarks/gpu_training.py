"""ResNet-50 TAFE training on a GPU, start-up included, against a plain eager fp32 loop.

Usage: gpu_training.py [STEPS] [DEVICE]. Each side trains a TAFE and a source-only network.
"""

import os
import sys

import timm
import torch
from torch.utils.data import DataLoader, RandomSampler
from torchvision.datasets import ImageFolder

from measure import compare, scratch, timed
from subalign.core.workspace import Workspace, catalogue_folder
from subalign.data.step import download
from subalign.settings import Settings
from subalign.tafe.losses import target_loss
from subalign.tafe.step import train_tafe

BACKBONE, BATCH = "resnet50.tv_in1k", 32


def plain_loop(steps, device, adapt):
    network = timm.create_model(BACKBONE, pretrained=True, num_classes=31).to(device)
    transform = timm.data.create_transform(224, is_training=True, color_jitter=None)
    optimiser = torch.optim.SGD(network.parameters(), 1e-3, momentum=0.9)
    loaders = []
    for domain in ("amazon", "webcam")[: 1 + adapt]:
        images = ImageFolder(catalogue_folder() / f"office31/{domain}/images", transform)
        sampler = RandomSampler(images, replacement=True, num_samples=steps * BATCH)
        loaders.append(DataLoader(images, BATCH, sampler=sampler, num_workers=os.cpu_count() // 2))
    shares = torch.full((31,), 1 / 31, device=device)
    for batches in zip(*loaders, strict=True):
        logits = network(torch.cat([images for images, _ in batches]).to(device))
        loss = torch.nn.functional.cross_entropy(logits[:BATCH], batches[0][1].to(device))
        if adapt:
            loss += target_loss(logits[BATCH:], shares, 0.1, 0.1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return loss.item()  # waits for the device


def main(steps="2000", device="cuda"):
    keys = {"data.source": "office31/amazon", "data.target": "office31/webcam", "recipe": "paper"}
    settings = Settings().updated(keys | {"tafe.steps": int(steps), "compute.device": device})
    with scratch() as folder:
        ours = sum(timed(step, Workspace(folder), settings)[0] for step in (download, train_tafe))
    peer = sum(timed(plain_loop, int(steps), device, adapt)[0] for adapt in (True, False))
    compare(f"{steps} steps on {device}", ours, peer)


if __name__ == "__main__":
    main(*sys.argv[1:])
