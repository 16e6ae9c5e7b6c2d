"""Running a step in several processes under torchrun. With one process, all of it is a no-op."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from subalign.core.errors import SubalignError
from subalign.core.storage import write_json
from subalign.settings import ComputeSettings

_T = TypeVar("_T")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def needs_launch(compute: ComputeSettings) -> bool:
    return compute.processes * compute.nodes > 1 and not dist.is_initialized()


def launch(job: dict[str, Any], compute: ComputeSettings, scratch: Path) -> None:
    """Run `subalign.tafe.worker` on `job`. torchrun ends every worker when one dies."""
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        job_file = Path(folder, "job.json").absolute()
        write_json(job_file, {**job, "compute": compute.model_dump()})
        command = [sys.executable, "-m", "torch.distributed.run", "--max-restarts=0"]
        command += [f"--nnodes={compute.nodes}", f"--nproc-per-node={compute.processes}"]
        if compute.nodes > 1:
            host, port = compute.rendezvous.split(":")
            command += [f"--master-addr={host}", f"--master-port={port}"]
        else:
            command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
            command += ["--local-addr=127.0.0.1"]
        command += ["-m", "subalign.tafe.worker", str(job_file)]
        if subprocess.run(command, check=False).returncode:
            raise SubalignError(f"a worker failed during {job['step']}; its message is above")


def from_first(value: _T) -> _T:
    """The first process's `value`, in every process."""
    box = [value]
    if dist.is_initialized():
        dist.broadcast_object_list(box)
    return box[0]


def gather(rows: Tensor) -> Tensor:
    """Every process's rows, in rank order. Gradients flow back into this process's own."""
    if not dist.is_initialized():
        return rows
    parts = [torch.empty_like(rows) for _ in range(world_size())]
    dist.all_gather(parts, rows.detach().contiguous())
    parts[rank()] = rows
    return torch.cat(parts)


def sum_gradients(parameters: Iterable[Tensor]) -> None:
    """Each process differentiates the whole batch's loss by its own rows, so the parts add up."""
    if not dist.is_initialized():
        return
    gradients = [p.grad for p in parameters if p.grad is not None]
    flat = torch.cat([gradient.reshape(-1) for gradient in gradients])
    dist.all_reduce(flat)
    for gradient, total in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(total.view(gradient.shape))
