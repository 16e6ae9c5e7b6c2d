"""Refusing input that DVC cannot watch, or that git would pick up."""

import os
import subprocess
from pathlib import Path

from subalign.core.errors import SubalignError, listing
from subalign.data.folders import walk
from subalign.data.listing import ImageListing, Listing

_FIX = "Point data.root at a folder that holds them directly"


def refuse_root_visible_to_git(root: Path) -> None:
    """`dvc exp run` commits a dependency that git does not ignore, and a push would publish it."""
    command = [
        "git",
        "--literal-pathspecs",
        "ls-files",
        "-coz",
        "--exclude-standard",
        "--",
        str(root),
    ]
    # Outside the repository git fails and prints nothing, which is the right answer.
    visible = subprocess.run(command, capture_output=True, check=False).stdout.split(b"\0")
    paths = (Path(os.fsdecode(name)) for name in visible if name)
    if any(path.name != ".gitignore" and not path.is_symlink() for path in paths):
        raise SubalignError(
            f"data.root: git does not ignore {root}, so your data could be committed. Add it to "
            ".gitignore (and `git rm -r --cached` it if it is tracked), or use data/input"
        )


def refuse_unwatched(name: str, domain: Listing, root: Path) -> None:
    """DVC sees the files under `root`, but not what lies behind a link to a folder."""
    path = root / name
    if not path.exists():
        return  # a catalogue set, which does not change
    files = domain.images if isinstance(domain, ImageListing) else []
    folders = {file.parent for file in files} | {path if path.is_dir() else path.parent}
    if path.is_dir():  # a linked folder with no image yet may get one unseen
        folders |= {entry for entry in walk(path) if entry.is_symlink() and entry.is_dir()}
    written_root, real_root = Path(os.path.abspath(root)), root.resolve()

    def is_watched(folder: Path) -> bool:
        written = Path(os.path.abspath(folder))
        if written.is_relative_to(written_root):
            written = real_root / written.relative_to(written_root)
        return written == folder.resolve() and written.is_relative_to(real_root)

    unwatched = sorted(str(folder) for folder in folders if not is_watched(folder))
    if unwatched:
        heading = f"DVC cannot see changes outside {root} or behind a link to a folder. {_FIX}"
        raise SubalignError(listing(heading, unwatched))
