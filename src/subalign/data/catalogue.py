"""The papers' data sets, by name."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from subalign.core.errors import SubalignError
from subalign.core.rows import chunks
from subalign.core.workspace import catalogue_folder
from subalign.data.digit_sets import DIGIT_SETS, open_digits
from subalign.data.feature_arrays import array_listing, load_mat
from subalign.data.fetch import Remote, fetch, unpack
from subalign.data.folders import is_clutter, read_folder
from subalign.data.listing import FeatureListing, ImageListing, Listing, Schema
from subalign.data.lists import read_list

_MIRROR = "https://wjdcloud.blob.core.windows.net/dataset"
_VISDA = "http://csr.bu.edu/ftp/visda17/clf"
_SURF = (
    "https://raw.githubusercontent.com/jindongwang/transferlearning/"
    "73cb050b7e8b969b9d0ebb04a9377aa033043eb2/code/BDA/data"
)
_SURF_SHA256 = {
    "amazon": "df32548b994e18d364c99e1f317e1fae100597259f0423a41b90f4f68187bb1f",
    "Caltech10": "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5",
    "dslr": "44d673c68e1d07b837893aa74dba3b986e4a6cc3fd66f0dd357683bdef059216",
    "webcam": "a6a9c78b4b7181dfbb58bcfd351d4ebd737f171c31247b8884948aa156d3f700",
}


@dataclass(frozen=True)
class Entry:
    remote: Remote
    folder: str = ""  # the domain's folder in an image set, in letters alone


def _image_set(name: str, archive: str, *domains: str) -> dict[str, Entry]:
    remote = Remote(archive, f"{_MIRROR}/{archive}")
    return {f"{name}/{domain}": Entry(remote, domain.replace("-", "")) for domain in domains}


def _surf(stem: str) -> Entry:
    name = f"{stem}_SURF_L10.mat"
    return Entry(Remote(name, f"{_SURF}/{name}", f"sha256:{_SURF_SHA256[stem]}"))


ENTRIES = {
    **_image_set("office31", "OFFICE31.zip", "amazon", "dslr", "webcam"),
    **_image_set("office-home", "OfficeHome.zip", "art", "clipart", "product", "real-world"),
    **_image_set("imageclef", "image_CLEF.zip", "c", "i", "p"),
    "visda/synthetic": Entry(Remote("train.tar", f"{_VISDA}/train.tar"), "train"),
    "visda/real": Entry(Remote("validation.tar", f"{_VISDA}/validation.tar"), "validation"),
    **{f"office-caltech10-surf/{s.lower().removesuffix('10')}": _surf(s) for s in _SURF_SHA256},
    **{
        f"office-caltech10-decaf/{domain}": Entry(Remote(f"{domain}_decaf.mat", None))
        for domain in ("amazon", "caltech", "dslr", "webcam")
    },
}
NAMES = (*DIGIT_SETS, *ENTRIES)


def open_catalogue(name: str, schema: Schema | None) -> Listing:
    if name in DIGIT_SETS:
        return open_digits(name)
    entry, home = ENTRIES[name], catalogue_folder() / name.split("/")[0]
    if entry.folder:
        return _open_images(entry, home, schema)
    return _open_features(name, fetch(entry.remote, home))


def _open_images(entry: Entry, home: Path, schema: Schema | None) -> ImageListing:
    folder = _find(home, entry.folder) or _find(unpack(fetch(entry.remote, home)), entry.folder)
    if folder is None:
        raise SubalignError(f"{home / entry.remote.name} holds no folder named {entry.folder}")
    if not any(child.is_dir() for child in folder.iterdir()):
        lists = (f"{entry.folder}{ending}" for ending in ("txt", "listtxt"))
        if list_file := next(filter(None, (_find(folder.parent, name) for name in lists)), None):
            return read_list(list_file, "auto", schema)
    return read_folder(folder, schema.classes if schema else None)


def _find(home: Path, letters: str) -> Path | None:
    """Copies differ in nesting and spelling: `Real World`, `Real_World`, `RealWorld`."""
    for pattern in ("*", "*/*", "*/*/*"):
        for path in sorted(home.glob(pattern)):
            hidden = any(map(is_clutter, path.relative_to(home).parts))
            named = re.sub("[^a-z]", "", path.name.lower()) == letters
            if named and not hidden and (path.is_dir() or letters.endswith("txt")):
                return path
    return None


def _open_features(name: str, path: Path) -> FeatureListing:
    """The benchmark's standard preprocessing: rows sum to one, then columns are standardised."""
    counts, labels = load_mat(path)
    values = counts / np.maximum(counts.sum(1, keepdims=True, dtype=np.float64), 1e-12)
    values = (values - values.mean(0)) / np.maximum(values.std(0), 1e-12)
    return array_listing(name, values.shape[1], lambda: chunks(values), labels)
