"""Choosing the reader for a name or path."""

from difflib import get_close_matches
from pathlib import Path

from subalign.core.errors import SubalignError
from subalign.data import catalogue
from subalign.data.feature_arrays import read_mat, read_npz
from subalign.data.feature_csv import read_feature_csv
from subalign.data.folders import printable, read_folder
from subalign.data.images import is_image
from subalign.data.listing import FeatureListing, ImageListing, Listing, Schema
from subalign.data.lists import is_list, read_list
from subalign.settings import DataSettings


def open_domain(name: str, data: DataSettings, schema: Schema | None) -> Listing:
    """A path under `data.root`, else a catalogue name. With no `schema` it is the source."""
    path = Path(data.root).expanduser() / name
    if path.exists():
        domain = _read(path, data, schema)
    elif name in catalogue.NAMES:
        domain = catalogue.open_catalogue(name, schema)
    else:
        raise SubalignError(_not_found(name, path))
    if isinstance(domain, ImageListing) and not domain.names:
        raise SubalignError(f"{domain.origin} is empty: it holds no images")
    if isinstance(domain, FeatureListing) and not domain.width:
        raise SubalignError(f"{domain.origin} has no feature columns")
    if schema:
        refuse_mismatch(domain, schema)
    return domain


def refuse_mismatch(domain: Listing, schema: Schema) -> None:
    width = domain.width if isinstance(domain, FeatureListing) else None
    if width != schema.width:
        found, wanted = (f"features of width {w}" if w else "images" for w in (width, schema.width))
        raise SubalignError(f"{domain.origin} holds {found}, but the source holds {wanted}")


def _read(path: Path, data: DataSettings, schema: Schema | None) -> Listing:
    suffix = path.suffix.lower()
    if path.is_dir():
        return read_folder(path, schema.classes if schema else None)
    if suffix == ".npz":
        return read_npz(path)
    if suffix == ".mat":
        return read_mat(path)
    if is_image(path):
        return ImageListing(str(path), [printable(path.name)], [""], [path])
    if suffix not in (".csv", ".tsv", ".txt", ".lst", ".list", ""):
        raise SubalignError(f"{path}: expected a folder, an image, or a .txt, .csv, .npz or .mat")
    if not (schema and schema.width) and is_list(path):
        return read_list(path, data.label_column, schema)
    return read_feature_csv(path, data.label_column, data.ignore_columns, schema)


def _not_found(name: str, path: Path) -> str:
    beside = get_close_matches(path.name, [other.name for other in path.parent.glob("*")], n=1)
    close = [str(Path(name).parent / other) for other in beside]
    close += get_close_matches(name, catalogue.NAMES, n=3)
    message = f"{path} does not exist, and {name!r} is not in the catalogue "
    message += f"(did you mean {' or '.join(close)}?)." if close else "(see docs/data.md)."
    if ".dvc" in Path.cwd().parts:
        message += (
            " Queued and --temp experiments run in a copy without ignored files: "
            f"give data.root as an absolute path, or add `-C {path}`."
        )
    return message
