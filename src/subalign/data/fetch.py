"""Downloading and unpacking, so that a file or folder under its final name is whole."""

import sys
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from subalign.core.errors import SubalignError
from subalign.core.limits import MAX_UNPACKED_BYTES, refuse_above
from subalign.core.progress import say
from subalign.core.storage import replacing, replacing_folder

_RETRIES = 2


@dataclass(frozen=True)
class Remote:
    name: str
    url: str | None
    checksum: str | None = None  # as pooch writes it: "md5:…" or "sha256:…"


def fetch(remote: Remote, folder: Path) -> Path:
    """The file in `folder`. One that is already there is the user's own and is taken as it is."""
    path = folder / remote.name
    if path.exists():
        return path
    by_hand = f"Get {remote.name} yourself and put it at {path}"
    if remote.url is None:
        raise SubalignError(f"No download address is known. {by_hand}")

    import pooch

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if path.exists():
            return path
        say(f"downloading {remote.url}")
        with replacing(path) as draft:
            try:
                pooch.create(
                    folder,
                    base_url="",
                    registry={draft.name: remote.checksum},
                    urls={draft.name: remote.url},
                    retry_if_failed=_RETRIES,
                ).fetch(draft.name, progressbar=sys.stderr.isatty())
            except (OSError, ValueError) as error:
                reason = " ".join(str(error).split())
                raise SubalignError(f"{remote.url} failed ({reason:.200}). {by_hand}") from None
            if path.suffix in (".zip", ".tar") and not _is_archive(draft):
                raise SubalignError(f"{remote.url} sent a web page or a cut-off file. {by_hand}")
    return path


def unpack(archive: Path) -> Path:
    folder = archive.with_name(f"{archive.name}.unpacked")
    with FileLock(archive.with_name(".lock")):
        if not folder.exists():
            say(f"unpacking {archive}")
            try:
                with replacing_folder(folder) as draft:
                    _extract(archive, draft)
            except (zipfile.BadZipFile, tarfile.TarError, EOFError) as error:
                reason = str(error).splitlines()[0]
                raise SubalignError(
                    f"{archive} cannot be unpacked ({reason}): replace it"
                ) from None
    return folder


def _is_archive(path: Path) -> bool:
    return zipfile.is_zipfile(path) or tarfile.is_tarfile(path)


def _extract(archive: Path, folder: Path) -> None:
    what = f"{archive}: unpacked size in bytes"
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            refuse_above(MAX_UNPACKED_BYTES, sum(m.file_size for m in zipped.infolist()), what)
            zipped.extractall(folder)  # drops ".." and leading slashes from names
    else:
        with tarfile.open(archive) as tarred:
            size = 0
            for member in tarred:
                size += member.size
                refuse_above(MAX_UNPACKED_BYTES, size, what)
            tarred.extractall(folder, filter="data")
