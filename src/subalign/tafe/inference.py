"""Images to features, quickly, with the same answer for an image whatever its batch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from subalign.core.arrays import Matrix, Pixels
from subalign.core.errors import SubalignError
from subalign.data.images import ImageSource
from subalign.tafe.backbones import Extractor, build, for_inference
from subalign.tafe.hardware import Hardware, naming_on_out_of_memory
from subalign.tafe.spec import DIGITS, NetworkSpec

# Small enough on a CPU that activations stay in its cache.
_PIXELS_PER_BATCH = {"cpu": 8 * 224**2, "mps": 32 * 224**2, "cuda": 128 * 224**2}
_LARGEST_BATCH = 256


def load_extractor(spec: NetworkSpec, weights: Path) -> Extractor:
    with torch.random.fork_rng([]):
        extractor = build(spec)
    try:
        extractor.load_state_dict(load_file(weights))
    except RuntimeError:
        raise SubalignError(f"{weights} does not fit the network {spec.backbone}") from None
    return extractor.eval()


def read_pixels(
    spec: NetworkSpec, images: Sequence[ImageSource], size: int | None = None
) -> Pixels:
    if spec.backbone == DIGITS:  # too little work per image to pay for threads
        return np.stack([spec.pixels(image, size) for image in images])
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return np.stack(list(pool.map(lambda image: spec.pixels(image, size), images)))


def as_images(pixels: Tensor) -> Tensor:
    """Bytes in N×H×W×3 as floats in N×3×H×W, still with the channels last in memory."""
    return pixels.permute(0, 3, 1, 2).float() / 255


class Featuriser:
    def __init__(self, spec: NetworkSpec, extractor: Extractor, hardware: Hardware) -> None:
        """Takes over `extractor`, and changes it for speed."""
        self.spec, self.hardware = spec, hardware
        fitting = _PIXELS_PER_BATCH[hardware.device.type] // spec.size**2
        self.batch_size = min(max(fitting, 1), _LARGEST_BATCH)
        _fold_batch_norm(extractor.eval().body)
        if hardware.bfloat16 and hardware.device.type == "cpu":
            for module in extractor.modules():
                if hasattr(module, "fused_attn"):  # timm's switch; plain products are quicker here
                    vars(module)["fused_attn"] = False
        # The digit network is cheap in fp32, which gives the same answers on every machine.
        reduced = hardware.bfloat16 and spec.backbone != DIGITS
        extractor.body.to(torch.bfloat16 if reduced else torch.float32)
        extractor.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._extractor = for_inference(spec, extractor)

    def __call__(self, images: Sequence[ImageSource]) -> Matrix:
        return self.on_pixels(read_pixels(self.spec, images))

    def on_pixels(self, pixels: Pixels) -> Matrix:
        # Kernels, and so rounding, depend on the batch size: every batch is padded to one size.
        padding = [(0, -len(pixels) % self.batch_size), (0, 0), (0, 0), (0, 0)]
        padded = torch.from_numpy(np.pad(pixels, padding))
        with torch.inference_mode(), naming_on_out_of_memory("tafe.image_size"):
            batches = padded.to(self.hardware.device).split(self.batch_size)
            features = torch.cat([self._extractor(as_images(batch)) for batch in batches])
        if not features.isfinite().all():
            raise SubalignError("the network's features are not finite; set compute.precision=fp32")
        return features[: len(pixels)].cpu().numpy()


def _fold_batch_norm(body: nn.Module) -> None:
    """Merge each batch norm into the convolution that alone feeds it."""
    modules = dict(body.named_modules())
    if not any(type(module) is nn.BatchNorm2d for module in modules.values()):
        return
    try:
        graph = fx.Tracer().trace(body)
    except (fx.proxy.TraceError, TypeError, RuntimeError):
        return  # control flow that cannot be traced: the network runs as it is
    calls = [node for node in graph.nodes if node.op == "call_module"]
    targets = [node.target for node in calls]
    for node in calls:
        norm, before = modules[node.target], next(iter(node.all_input_nodes), node)
        if type(norm) is not nn.BatchNorm2d or before not in calls or len(before.users) > 1:
            continue
        convolution = modules[before.target]
        used_once = targets.count(node.target) == targets.count(before.target) == 1
        if type(convolution) is nn.Conv2d and used_once:
            body.set_submodule(before.target, fuse_conv_bn_eval(convolution, norm))
            body.set_submodule(node.target, nn.Identity())
