"""Folders and images as people have them give the same prepared data as the clean form."""

import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from subalign import SubalignError
from subalign.core.domains import StoredDomain
from subalign.data.answers import Answers
from subalign.data.images import decode
from support import WORDS, prepare, save, write_digits


def outcome(folder, source, target, keys=None):
    workspace = prepare(folder / "work", source, target, keys)
    stored = StoredDomain(workspace.prepared.source), StoredDomain(workspace.prepared.target())
    pixels = [[decode(i).tobytes() for i in d.images(range(len(d)))] for d in stored]
    labels = stored[0].labels.tolist(), Answers.load(workspace.answers / "0").labels.tolist()
    return stored[0].info["schema"]["classes"], pixels, labels


def move(path, place):
    place.parent.mkdir(parents=True, exist_ok=True)
    path.rename(place)


def extra_level(domain):
    for word in WORDS:
        move(domain / word, domain / "images" / word)


def subfolders(domain):
    for word in WORDS:
        move(domain / word / "0.png", domain / word / "day 1" / "0.png")


def links(domain):
    outside = domain.with_name(f"{domain.name}-outside")
    for name in ("one", "two/0.png"):
        move(domain / name, outside / name)
        (domain / name).symlink_to(outside / name)


def link_loop(domain):
    (domain / "one/up").symlink_to(domain)
    (domain / "two/higher").symlink_to(domain.parent)


def clutter(domain):
    for name in (".DS_Store", "one/._0.png", "one/Thumbs.db", "README", "two/notes.txt"):
        (domain / name).write_bytes(b"\0\5\26\7 not an image")
    for name in ("__MACOSX/one", "one/.ipynb_checkpoints"):
        shutil.copytree(domain / "two", domain / name)
    (domain / "empty").mkdir()


def odd_names(domain):
    for i, name in enumerate(("a b.PNG", "café.jpg", "写真.JPG", "no suffix", "x.jpeg")):
        (domain / "one" / f"{i}.png").rename(domain / "one" / name)


def reencoded(suffix, change=lambda image: image, **options):
    def convert(domain):
        for path in list(domain.rglob("*.png")):
            image = change(Image.fromarray(np.asarray(Image.open(path))))
            path.unlink()
            image.save(path.with_suffix(suffix), **options)

    return convert


def sixteen_bits(image):
    return Image.fromarray(np.asarray(image).astype(np.uint16) * 257)


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return reencoded(".png", lambda image: image.rotate(90), exif=exif)


FORMS = {
    **{f.__name__: f for f in (extra_level, subfolders, links, link_loop, clutter, odd_names)},
    "webp": reencoded(".webp", lossless=True),
    "bmp": reencoded(".bmp"),
    "rgb tiff": reencoded(".tiff", lambda image: image.convert("RGB")),
    "palette": reencoded(".png", lambda image: image.convert("P")),
    "rgba": reencoded(".png", lambda image: image.convert("RGBA")),
    "cmyk": reencoded(".tif", lambda image: image.convert("CMYK")),
    "16-bit png": reencoded(".png", sixteen_bits),
    "16-bit tiff": reencoded(".tif", sixteen_bits),
    "exif rotation": turned(),
}


@pytest.fixture
def pair(tmp_path):
    return write_digits(tmp_path, count=5)


@pytest.mark.parametrize("form", FORMS)
def test_same_result_as_the_clean_form(tmp_path, pair, form):
    clean = outcome(tmp_path, *pair)
    assert clean[0] == list(WORDS)
    for domain in pair:
        FORMS[form](domain)
    assert outcome(tmp_path, *pair) == clean


def test_classes_match_across_case_and_unicode_form(tmp_path, pair):
    clean = outcome(tmp_path, *pair)
    (pair[0] / "one").rename(pair[0] / "oné")
    (pair[1] / "one").rename(pair[1] / unicodedata.normalize("NFD", "ONÉ"))
    assert outcome(tmp_path, *pair)[1:] == clean[1:]


@pytest.mark.parametrize(
    ("renamed", "labels", "unknown"),
    [
        ({"one": None}, {1, 2}, []),
        ({"one": None, "two": None}, {2}, []),
        ({"one": "seven"}, {1, 2, 3}, ["seven"]),
        ({"one": "unlabelled"}, {-1, 1, 2}, []),
        ({"one": "2024-01", "two": "cam/2", "zero": "x"}, {-1}, []),
    ],
)
def test_target_folders_are_matched_by_name(tmp_path, pair, renamed, labels, unknown):
    for old, new in renamed.items():
        move(pair[1] / old, pair[1] / new if new else tmp_path / old)
    answers = Answers.load(prepare(tmp_path / "work", *pair).answers / "0")
    assert (set(answers.labels), answers.unknown_classes) == (labels, unknown)


def test_every_unreadable_image_is_named_or_listed_as_skipped(tmp_path, pair):
    save(pair[1] / "one/cut.jpg", np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8))
    (pair[1] / "one/cut.jpg").write_bytes((pair[1] / "one/cut.jpg").read_bytes()[:900])
    (pair[1] / "two/empty.png").touch()
    (pair[0] / "one/text.png").write_text("in the source")
    (pair[1] / "two/gone.png").symlink_to("nowhere")
    (pair[1] / "two/phone.heic").write_bytes(b"ftypheic")
    with pytest.raises(
        SubalignError, match=r"(?s)text.png.*cut.jpg.*empty.png.*gone.png.*phone.heic"
    ):
        prepare(tmp_path / "work", *pair)
    workspace = prepare(tmp_path / "work", *pair, {"data.skip_unreadable": True})
    answers = Answers.load(workspace.answers / "0")
    assert (len(answers.skipped), len(answers.names)) == (5, 15)


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        ({"one": "../a", "two": "../b"}, "one class, 'zero'"),
        ({"one": "../a", "two": "../b", "zero": "../c"}, "is empty"),
        ({"one/0.png": "loose.png"}, "no class:\n  loose.png"),
        ({"one": "train/one", "two": "train/two", "zero": "val/one"}, "holds splits"),
    ],
)
def test_an_unusable_source_is_refused(tmp_path, pair, moves, message):
    for old, new in moves.items():
        move(pair[0] / old, pair[0] / new)
    with pytest.raises(SubalignError, match=message):
        prepare(tmp_path / "work", *pair)


def test_twelve_bit_data_and_transparency(tmp_path):
    save(tmp_path / "deep.png", np.array([[0, 4095]], np.uint16))
    save(tmp_path / "clear.png", np.array([[[0, 0, 0, 255], [0, 0, 0, 0]]], np.uint8))
    for name in ("deep.png", "clear.png"):
        assert np.asarray(decode(tmp_path / name))[0].tolist() == [[0] * 3, [255] * 3]
