"""A domain's images for training: on the device if they fit, else decoded as they are needed."""

import torch
from torch import Tensor

from subalign.core.domains import StoredDomain
from subalign.tafe.inference import as_images, read_pixels
from subalign.tafe.spec import NetworkSpec

_HOST_BUDGET_BYTES = 256 * 2**20
_SHARE_OF_GPU = 0.2
_DECODED_AT_ONCE = 256


class TrainingImages:
    def __init__(self, domain: StoredDomain, spec: NetworkSpec, device: torch.device) -> None:
        self._domain, self._spec, self._device = domain, spec, device
        self._held: Tensor | None = None
        budget = _HOST_BUDGET_BYTES
        if device.type == "cuda":
            budget = int(torch.cuda.mem_get_info(device)[0] * _SHARE_OF_GPU)
        shape = (len(domain), spec.resize, spec.resize, 3)
        if torch.Size(shape).numel() <= budget:
            held = torch.empty(shape, dtype=torch.uint8, device=device)
            for indices in torch.arange(len(domain)).split(_DECODED_AT_ONCE):
                held[indices] = self._decode(indices)
            self._held = held

    def __len__(self) -> int:
        return len(self._domain)

    def __getitem__(self, indices: Tensor) -> Tensor:
        """Images before the centre crop, so that training can crop elsewhere."""
        return as_images(self._decode(indices) if self._held is None else self._held[indices])

    def centre(self, images: Tensor) -> Tensor:
        margin, size = (self._spec.resize - self._spec.size) // 2, self._spec.size
        return images[..., margin : margin + size, margin : margin + size]

    def _decode(self, indices: Tensor) -> Tensor:
        pixels = read_pixels(self._spec, self._domain.images(indices.tolist()), self._spec.resize)
        return torch.from_numpy(pixels).to(self._device)
