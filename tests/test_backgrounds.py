"""Small images on backgrounds that the source never shows."""

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_sample_image

from subalign.tafe import objective
from subalign.tafe.augment import Augmenter
from subalign.tafe.backgrounds import unfamiliar_share
from support import run_steps, save, write_digits


def on(*colours):
    images = torch.tensor(colours, dtype=torch.float32)[..., None, None].repeat(1, 1, 8, 8)
    images[..., 2:6, :5] = 0.5  # a subject that touches one side
    return images


def test_a_background_is_familiar_if_enough_of_the_source_is_near_it():
    black, dim, red, white = (0, 0, 0), (0.2, 0.2, 0.2), (0.6, 0, 0), (1, 1, 1)
    target = on(black, dim, red, white)
    assert unfamiliar_share(on(*[black] * 99, white), target) == 0.5
    assert unfamiliar_share(on(*[black] * 90, *[white] * 10), target) == 0.25


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.6, 6)])
def test_the_rest_of_a_batch_keeps_its_colours(share, count):
    images = on(*[(0, 0, 0)] * 10)
    painted = Augmenter(torch.Generator().manual_seed(0), images.device).repaint(images, share)
    assert (painted != images).flatten(1).any(1).sum() == count
    assert 0 <= painted.min() <= painted.max() <= 1


def test_repainting_carries_digits_onto_photographs(tmp_path, monkeypatch):
    source, target = write_digits(tmp_path, count=60, side=16)
    photograph, rng = load_sample_image("china.jpg").astype(int), np.random.default_rng(0)
    for path in sorted(target.rglob("*.png")):
        top, left = rng.integers(150), rng.integers(600)
        ink = np.asarray(Image.open(path))[..., None]
        save(path, np.abs(photograph[top : top + 16, left : left + 16] - ink).astype(np.uint8))
    keys = {"tafe.steps": 160, "tafe.batch_size": 32}
    assert run_steps(tmp_path / "with", source, target, keys)[1]["accuracy"] > 0.9
    monkeypatch.setattr(objective, "_MOST_REPAINTED", 0)
    assert run_steps(tmp_path / "without", source, target, keys)[1]["accuracy"] < 0.7
