"""What torchrun starts in each process: `python -m subalign.tafe.worker JOB.json`."""

import sys
from pathlib import Path

import torch.distributed as dist

from subalign.core.domains import StoredDomain
from subalign.core.errors import exit_on_error
from subalign.core.storage import read_json
from subalign.settings import validate
from subalign.tafe.extraction import write_features
from subalign.tafe.fitting import fit_networks
from subalign.tafe.hardware import choose_hardware
from subalign.tafe.spec import SavedTafe


def main(job_file: Path) -> None:
    job = read_json(job_file)
    settings = validate(job.get("settings", {}) | {"compute": job["compute"]})
    on_gpu = choose_hardware(settings.compute).device.type == "cuda"
    dist.init_process_group("nccl" if on_gpu else "gloo")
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
        main(Path(sys.argv[1]))
