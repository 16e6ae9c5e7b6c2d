"""Images to features, quickly, with the same answer for an image whatever its batch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from subalign.core.arrays import Matrix, Pixels
from subalign.core.errors import SubalignError
from subalign.data.images import ImageSource
from subalign.tafe.backbones import Extractor, build, for_inference
from subalign.tafe.hardware import Hardware, naming_on_out_of_memory
from subalign.tafe.spec import DIGITS, NetworkSpec
from subalign.tafe.speedups import speed_up

# Small enough on a CPU that activations stay in its cache.
_PIXELS_PER_BATCH = {"cpu": 4 * 224**2, "mps": 32 * 224**2, "cuda": 128 * 224**2}
_LARGEST_BATCH = {"cpu": 64, "mps": 256, "cuda": 256}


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


def precision(spec: NetworkSpec, hardware: Hardware) -> torch.dtype:
    """The digit network is cheap in fp32, which gives the same answers on every machine."""
    return torch.bfloat16 if hardware.bfloat16 and spec.backbone != DIGITS else torch.float32


class Featuriser:
    def __init__(self, spec: NetworkSpec, extractor: Extractor, hardware: Hardware) -> None:
        """Takes over `extractor`, and changes it for speed."""
        self.spec, self.hardware = spec, hardware
        fitting = _PIXELS_PER_BATCH[hardware.device.type] // spec.size**2
        self.batch_size = min(max(fitting, 1), _LARGEST_BATCH[hardware.device.type])
        self.parallel_batches = torch.get_num_threads() if hardware.device.type == "cpu" else 1
        speed_up(extractor.eval().body, hardware)
        extractor.body.to(precision(spec, hardware))
        extractor.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._extractor = for_inference(spec, extractor)

    def __call__(self, images: Sequence[ImageSource]) -> Matrix:
        if self.hardware.device.type != "cpu":
            return self.on_pixels(read_pixels(self.spec, images))

        def on_batch(start: int) -> Matrix:
            batch = images[start : start + self.batch_size]
            return self.on_pixels(np.stack([self.spec.pixels(image) for image in batch]))

        # A batch per core is quicker than cores sharing each batch, and rounds alike on any number.
        threads = torch.get_num_threads()
        try:
            with ThreadPoolExecutor(self.parallel_batches, "", torch.set_num_threads, (1,)) as pool:
                starts = range(0, len(images), self.batch_size)
                return np.concatenate(list(pool.map(on_batch, starts)))
        finally:
            torch.set_num_threads(threads)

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
