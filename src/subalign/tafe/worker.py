"""What torchrun starts in each process. The first is given the job, and passes it on."""

import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from subalign.core.domains import StoredDomain
from subalign.core.errors import exit_on_error
from subalign.core.storage import read_json
from subalign.settings import validate
from subalign.tafe.distributed import from_first, rank
from subalign.tafe.extraction import write_features
from subalign.tafe.fitting import fit_networks
from subalign.tafe.spec import SavedTafe


def main() -> None:
    dist.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    job: dict[str, Any] = from_first(read_json(Path(sys.argv[1])) if rank() == 0 else {})
    settings = validate(job.get("settings", {}) | {"compute": job["compute"]})
    out, scratch = Path(job["out"]), Path(job["scratch"])
    if job["step"] == "train_tafe":
        source, target = (StoredDomain(Path(job[side])) for side in ("source", "target"))
        fit_networks(source, target, settings, out, scratch)
    else:
        tafe, names = SavedTafe(Path(job["tafe"])), [Path(name) for name in job["names"]]
        write_features(tafe, Path(job["prepared"]), names, out, settings.compute, scratch)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    with exit_on_error():
        main()
