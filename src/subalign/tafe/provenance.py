"""What a checkpoint or a cached feature depends on, beyond its settings and data."""

from importlib.metadata import version
from pathlib import Path

from subalign.core.storage import checksum, fingerprint

_PACKAGE = Path(__file__).parent.parent
EXTRACTION_CODE = (
    "tafe/spec.py",
    "tafe/backbones.py",
    "tafe/inference.py",
    "tafe/speedups.py",
    "data/images.py",
)
TRAINING_CODE = ("tafe/*.py", "learning/*.py", "data/images.py")


def code_version(patterns: tuple[str, ...]) -> str:
    files = sorted(file for pattern in patterns for file in _PACKAGE.glob(pattern))
    libraries = [version(name) for name in ("torch", "timm", "pillow")]
    return fingerprint([checksum(file) for file in files], libraries)
