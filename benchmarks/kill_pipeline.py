"""Kill the default pipeline at random moments. Each rerun must give the same metrics, to the byte.

Usage: kill_pipeline.py [KILLS] [SEED]
"""

import os
import random
import signal
import subprocess
import sys
import time

from measure import project, run, scratch


def outputs(home):
    return [
        path.read_bytes() for path in sorted([*home.glob("metrics/*"), *home.glob("plots/*.csv")])
    ]


def main(kills="30", seed="0"):
    moments, differences = random.Random(int(seed)), 0
    with scratch() as folder:
        length, _ = run("dvc", "repro", cwd=project(folder / "whole"))
        expected = outputs(folder / "whole")
    for _ in range(int(kills)):
        with scratch() as folder:
            home, moment = project(folder / "killed"), moments.uniform(0, length)
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(["dvc", "repro"], cwd=home, start_new_session=True, **quiet)
            time.sleep(moment)
            os.killpg(process.pid, signal.SIGKILL)
            killed = process.wait() == -signal.SIGKILL
            seconds, _ = run("dvc", "repro", cwd=home)
            same = outputs(home) == expected
        differences += not same
        print(
            f"at {moment:.1f} of {length:.0f} s: {killed=}, rerun {seconds:.0f} s, {same=}",
            flush=True,
        )
    sys.exit(differences > 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
