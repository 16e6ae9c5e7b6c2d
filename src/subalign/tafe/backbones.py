"""Building networks: the deep paper's digit network, and any timm model."""

import inspect
import os
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from subalign.core.errors import SubalignError
from subalign.tafe.spec import DIGITS, NetworkSpec

_DIGIT_FILTERS = (3, 32, 32, 64, 64, 128, 128)
DIGIT_FEATURES = 128
_LAPTOP_SIZE = 224

# The hub's client reads this when timm imports it.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


class Extractor(nn.Module):
    """From RGB in 0–1 to features."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: NetworkSpec, body: nn.Module) -> None:
        super().__init__()
        self.body = body
        self.register_buffer("mean", torch.tensor(spec.mean).view(1, -1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std).view(1, -1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        dtype = next(self.body.parameters()).dtype
        images = ((images - self.mean) / self.std).to(dtype)
        features: Tensor = self.body(images).float()
        return features


class TwoViews(nn.Module):
    """Averages an image's features with those of a slightly smaller copy on its own background."""

    def __init__(self, extractor: Extractor) -> None:
        super().__init__()
        self.extractor = extractor

    def forward(self, images: Tensor) -> Tensor:
        size = images.shape[-1]
        margin = max(1, size // 16)
        background = images[..., :: size - 1, :: size - 1].mean((2, 3), keepdim=True)
        smaller = F.interpolate(images - background, size - 2 * margin, mode="bilinear")
        smaller = F.pad(smaller, [margin] * 4) + background
        features: Tensor = (self.extractor(images) + self.extractor(smaller)) / 2
        return features


def for_inference(spec: NetworkSpec, extractor: Extractor) -> nn.Module:
    """A second view is cheap for the digit network. For a backbone it would double the time."""
    plain = spec.backbone != DIGITS or spec.variant == "paper"
    return (extractor if plain else TwoViews(extractor)).eval()


def digit_network(size: int, paper: bool) -> nn.Sequential:
    """Six 3×3 convolutions and a layer of 128 units (section IV-B), pooled after each pair.

    The default adds batch norm and, from 28 pixels up, halves the image in the first convolution.
    """
    halved = not paper and size >= 28
    layers: list[nn.Module] = []
    for number, (before, after) in enumerate(pairwise(_DIGIT_FILTERS)):
        kernel, stride = (4, 2) if halved and number == 0 else (3, 1)
        layers.append(nn.Conv2d(before, after, kernel, stride, padding=1, bias=paper))
        layers += [nn.MaxPool2d(2)] * (number % 2)
        layers += [] if paper else [nn.BatchNorm2d(after)]
        layers.append(nn.ReLU(inplace=True))
    flat = _DIGIT_FILTERS[-1] * (size // (16 if halved else 8)) ** 2
    layers += [nn.Flatten(), nn.Linear(flat, DIGIT_FEATURES, bias=paper)]
    layers += [] if paper else [nn.BatchNorm1d(DIGIT_FEATURES)]
    return nn.Sequential(*layers, nn.ReLU())


def build(spec: NetworkSpec) -> Extractor:
    """The architecture alone, with no download."""
    if spec.backbone == DIGITS:
        return Extractor(spec, digit_network(spec.size, spec.variant == "paper"))
    import timm

    # A model file must not send timm to a hub or a path.
    if ":" in spec.backbone or not timm.is_model(spec.backbone):
        raise SubalignError(f"timm has no architecture named {spec.backbone!r}")
    sized: dict[str, Any] = {"img_size": spec.size} if spec.variant == "resized" else {}
    return Extractor(spec, timm.create_model(spec.backbone, num_classes=0, **sized))


def digit_spec(size: int, paper: bool) -> NetworkSpec:
    half = [0.5] * 3
    return NetworkSpec(DIGITS, "paper" if paper else "", size, size, True, "bicubic", half, half)


def pretrained(name: str, size: int | None) -> tuple[NetworkSpec, Extractor]:
    """A timm model with its weights and its own preprocessing."""
    import timm

    if ":" not in name and not timm.is_model(name):
        close = ", ".join(timm.list_models(f"{name[:6]}*", pretrained=True)[:3])
        raise SubalignError(
            f"tafe.backbone: {name!r} is not allowed; use auto, digits or a timm model name"
            + (f", such as {close}" if close else "")
        )
    try:
        body = timm.create_model(name, pretrained=True, num_classes=0)
    except (RuntimeError, OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise SubalignError(f"tafe.backbone: cannot load weights for {name}: {reason}") from None
    config = timm.data.resolve_model_data_config(body)
    native = config["input_size"][-1]
    # DINOv2's native 518 pixels cost five times as much as 224.
    size = size or (_LAPTOP_SIZE if "dinov2" in name else native)
    resized = size != native and "img_size" in inspect.signature(type(body)).parameters
    if resized:
        body = timm.create_model(name, pretrained=True, num_classes=0, img_size=size)
    spec = NetworkSpec(
        # A tag can change the architecture, so it stays. A hub or folder prefix must not.
        backbone=vars(body)["pretrained_cfg"]["architecture"] if ":" in name else name,
        variant="resized" if resized else "",
        size=size,
        resize=int(size / config["crop_pct"]),
        squash=config["crop_mode"] == "squash",
        interpolation=config["interpolation"],
        mean=list(config["mean"]),
        std=list(config["std"]),
    )
    return spec, Extractor(spec, body)
