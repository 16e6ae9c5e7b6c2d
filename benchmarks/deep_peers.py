"""USPS → MNIST: skada's deep methods on the same network, and the time that we need to pass them.

Usage: deep_peers.py [EPOCHS]
"""

import sys

import numpy as np
import torch
from skada import deep
from skorch.callbacks import Callback
from torch import nn

from measure import compare, scratch, timed
from subalign.core.storage import read_arrays
from subalign.core.workspace import Workspace
from subalign.data.digit_sets import open_digits
from subalign.data.step import download
from subalign.settings import Settings
from subalign.tafe import backbones
from subalign.tafe.inference import as_images, load_extractor, read_pixels
from subalign.tafe.spec import TAFE, classifier_file, weights_file
from subalign.tafe.step import train_tafe

SPEC = backbones.digit_spec(32, paper=False)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.features, self.classifier = backbones.build(SPEC), nn.Linear(128, 10)

    def forward(self, images, sample_weight=None):
        return self.classifier(self.features(images.contiguous(memory_format=torch.channels_last)))


def tensors(domain):
    return as_images(torch.tensor(read_pixels(SPEC, list(domain.images)))), np.array(
        domain.labels, int
    )


@torch.inference_mode()
def accuracy(classify, images, labels):
    return 100 * np.mean(
        np.concatenate([classify(b) for b in images.split(256)]).argmax(1) == labels
    )


class Watch(Callback):
    """Scores a peer after each epoch, and notes the time that this takes."""

    def __init__(self, network, test):
        self.network, self.test, self.accuracies, self.seconds = network, test, [], 0

    def on_epoch_end(self, net, **_):
        seconds, value = timed(accuracy, self.network.eval(), *self.test)
        self.accuracies.append(value)
        self.seconds += seconds


def main(epochs="4"):
    mnist = open_digits("mnist")
    (source, labels), (target, _), test = map(tensors, (open_digits("usps"), mnist, mnist.test))
    images = torch.cat([source, target]).numpy()
    masked, domains = (
        np.r_[labels, np.full(len(target), -1)],
        np.repeat([1, -1], [len(source), len(target)]),
    )
    peers = {}
    for name, own in {
        "DANN": {"num_features": 128},
        "CDAN": {"num_features": 128, "n_classes": 10},
        "DeepJDOT": {"reg_dist": 0.001, "reg_cl": 0.1},
        "MCC": {},
    }.items():
        torch.manual_seed(0)
        network = Network()
        watch = Watch(network, test)
        own["callbacks"] = [watch]
        common = {"batch_size": 64, "max_epochs": int(epochs), "train_split": False, "verbose": 0}
        model = getattr(deep, name)(
            network, layer_name="features", optimizer=torch.optim.Adam, lr=1e-3, **common, **own
        )
        seconds, _ = timed(model.fit, images, masked, sample_domain=domains)
        peers[name] = watch.accuracies[-1], seconds - watch.seconds
        by_epoch = ", ".join(f"{value:.2f}" for value in watch.accuracies)
        print(f"{name}: {by_epoch}% by epoch, in {peers[name][1]:.0f} s", flush=True)

    to_pass, peer = max(peers.values())
    for steps in (50, 75, 100, 150, 200, 300, 450, 700, 1000, 1500, 3000):
        keys = {
            "data.source": "usps",
            "data.target": "mnist",
            "tafe.steps": steps,
            "compute.device": "cpu",
        }
        with scratch() as folder:
            work, settings = Workspace(folder), Settings().updated(keys)
            download(work, settings)
            seconds, _ = timed(train_tafe, work, settings)
            extractor = load_extractor(SPEC, weights_file(work.tafe, TAFE))
            head = read_arrays(classifier_file(work.tafe, TAFE))
        reached = accuracy(
            lambda b, e=extractor, h=head: e(b).numpy() @ h["weight"] + h["bias"], *test
        )
        print(f"subalign, {steps} steps: {reached:.2f}% in {seconds:.1f} s", flush=True)
        if reached > to_pass:
            return compare(f"time to pass {to_pass:.2f}%", seconds, peer)
    return print("subalign did not pass the peer")


if __name__ == "__main__":
    main(*sys.argv[1:])
