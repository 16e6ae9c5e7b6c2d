"""Choosing the device and the precision, and explaining when memory runs out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from subalign.core.errors import SubalignError
from subalign.settings import ComputeSettings


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool

    def autocast(self) -> torch.autocast:
        # CUDA graphs cannot capture autocast's cache of converted weights.
        return torch.autocast(self.device.type, torch.bfloat16, self.bfloat16, cache_enabled=False)


def choose_hardware(compute: ComputeSettings) -> Hardware:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    usable = [name for name, found in present.items() if found] + ["cpu"]
    name = usable[0] if compute.device == "auto" else compute.device
    if name not in usable:
        raise SubalignError(f"compute.device: there is no {name} here; use {' or '.join(usable)}")
    device = torch.device(name)
    if name == "cuda":
        rank = int(os.environ.get("LOCAL_RANK", "0"))
        if rank >= torch.cuda.device_count():
            raise SubalignError(f"compute.processes: use at most {torch.cuda.device_count()}")
        device = torch.device(name, rank)
        torch.cuda.set_device(device)
    return Hardware(device, compute.precision == "auto" and _is_quick_at_bfloat16(name))


def _is_quick_at_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def naming_on_out_of_memory(settings: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # Only CUDA has an exception type for it.
        if not any(sign in str(error) for sign in ("out of memory", "can't allocate memory")):
            raise
        raise SubalignError(f"out of memory: lower {settings}") from None
