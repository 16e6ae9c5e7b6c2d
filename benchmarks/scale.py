"""Time and peak memory as the input grows. Usage: scale.py rows|images"""

import json
import sys

from PIL import Image

from measure import run, scratch, write_generated
from subalign.core.workspace import catalogue_folder


def rows():
    for count in (200_000, 2_000_000):
        with scratch() as folder:
            pair = [write_generated(folder / f"{s}.npz", count // 2, 512, s) for s in (0, 1)]
            seconds, memory = run("subalign", "adapt", *pair, "--out", folder / "out")
            accuracy = json.loads((folder / "out/metrics.json").read_text())["accuracy"]
        print(
            f"{count:,} rows: {seconds:.0f} s, {memory:.2f} GB, accuracy {accuracy:.3f}", flush=True
        )


def images():
    """Office-31 and ten copies of it, each at its own JPEG quality so that no cache can help."""
    for copies in (1, 10):
        with scratch() as folder:
            for path in (catalogue_folder() / "office31").glob("*/images/*/*.jpg"):
                domain = path.parts[-4]
                place = folder / ("source" if domain == "amazon" else "target") / path.parent.name
                place.mkdir(parents=True, exist_ok=True)
                with Image.open(path) as image:
                    for copy in range(copies):
                        image.save(place / f"{domain}-{copy}-{path.name}", quality=90 - copy)
            keys = ("-S", "tafe.backbone=test_resnet.r160_in1k")  # small, so that growth would show
            pair = folder / "source", folder / "target"
            seconds, memory = run("subalign", "adapt", *pair, "--out", folder / "out", *keys)
        print(f"{copies} × Office-31: {seconds:.0f} s, {memory:.2f} GB", flush=True)


if __name__ == "__main__":
    {"rows": rows, "images": images}[sys.argv[1]]()
