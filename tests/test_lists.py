import pytest

from subalign import SubalignError
from subalign.data.answers import Answers
from subalign.data.readers import open_domain
from subalign.settings import DataSettings
from support import WORDS, prepare, write_digits

FORMS = {
    "benchmark": ("", "{path} {number}\n"),
    "from one": ("", "{path} {next}\n"),
    "words": ("", "{path}  {word}\n"),
    "windows": ("\ufeff", "{backslashed} {number}\r\n"),
    "tabs": ("", "{path}\t{word}\n"),
    "csv": ("path,label\n", '"{path}",{word}\n'),
    "semicolons": ("sep=;\nFile;Class\n", "{path};{word}\n;\n"),
    "title": ("My images, March\n\nimage,label\n", '"{path}",{number}\n\n'),
    "title without a header": ("Images\n", "{path} {word}\n"),
    "label first": ("label;path\n", "{word};{path}\n"),
    "more columns": ("id;path;width;label\n", "{next};{path};8;{word}\n"),
    "another machine": ("", "/mnt/old/{path} {number}\n"),
    "decimal labels": ("", "{path};{number}.0\n"),
}


@pytest.fixture
def folder(tmp_path):
    for domain in write_digits(tmp_path, count=3):
        (domain / "one/0.png").rename(domain / "one/a b, é.png")
    return tmp_path


def write_list(folder, domain, head, line):
    rows = [
        {
            "path": path,
            "backslashed": path.replace("/", "\\"),
            "word": word,
            "number": i,
            "next": i + 1,
        }
        for i, word in enumerate(WORDS)
        for path in (
            p.relative_to(folder).as_posix() for p in sorted((folder / domain / word).iterdir())
        )
    ]
    path = folder / f"{domain}.csv"
    path.write_text(head + "".join(line.format(**row) for row in rows), "utf-8", newline="")
    return path


def read(path, **keys):
    return open_domain(str(path), DataSettings(**keys), None)


@pytest.mark.parametrize("form", FORMS)
def test_a_list_gives_what_its_folder_gives(folder, form):
    listed, walked = read(write_list(folder, "source", *FORMS[form])), read(folder / "source")
    assert (listed.images, listed.labels) == (walked.images, walked.labels)


def test_lists_that_count_differently_are_matched_through_their_folders(folder):
    source = write_list(folder, "source", *FORMS["benchmark"])
    target = write_list(folder, "target", *FORMS["from one"])
    answers = Answers.load(prepare(folder / "work", source, target).answers / "0")
    for position, label in zip(answers.positions, answers.labels, strict=True):
        assert f"/{WORDS[label]}/" in answers.names[position]


def test_a_list_of_paths_alone_is_unlabelled(folder):
    target = write_list(folder, "target", "", "{path}\n")
    answers = Answers.load(prepare(folder / "work", folder / "source", target).answers / "0")
    assert answers.labels.tolist() == [-1] * 9


def test_every_missing_file_is_named(folder):
    path = write_list(folder, "source", "gone.png 0\nlost.png 1\n", "{path} {number}\n")
    with pytest.raises(SubalignError, match=r"gone\.png\n  lost\.png"):
        read(path)


def test_an_ambiguous_label_column_needs_the_setting(folder):
    path = write_list(folder, "source", "path;site;digit\n", "{path};a;{word}\n")
    with pytest.raises(SubalignError, match=r"data\.label_column.*site, digit"):
        read(path)
    assert set(read(path, label_column="digit").labels) == set(WORDS)


def test_a_line_without_an_image_is_not_dropped(folder):
    path = write_list(
        folder, "source", "source/one/1.png one\nsource/one/2 one\n", "{path} {word}\n"
    )
    with pytest.raises(SubalignError, match="line 2"):
        read(path)
