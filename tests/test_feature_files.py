import numpy as np
import pytest
from scipy.io import savemat

from subalign import SubalignError
from subalign.core.domains import StoredDomain
from subalign.data.answers import Answers
from support import blobs, prepare

ROWS, LABELS = blobs(count=12, width=4, classes=3)


def csv(head, line, delimiter=",", decimal=".", labels=LABELS):
    def write(path):
        cells = [delimiter.join(repr(float(v)).replace(".", decimal) for v in row) for row in ROWS]
        lines = (
            line.format(x=x, y=labels[i], i=i, big=7919 * i % 101) for i, x in enumerate(cells)
        )
        path.with_suffix(".csv").write_text(head + "".join(lines), "utf-8", newline="")

    return write


FORMS = {
    "npz by columns": lambda p: np.savez_compressed(p, a=np.asfortranarray(ROWS), b=LABELS * 1.0),
    "npz with words": lambda p: np.savez(p, a=ROWS, b=np.array(list("abc"))[LABELS]),
    "mat": lambda p: savemat(p.with_suffix(".mat"), {"fts": ROWS, "labels": LABELS[:, None] + 1}),
    "mat with cells": lambda p: savemat(
        p.with_suffix(".mat"), {"x": ROWS, "y": np.array(["aa", "b", "c"], object)[LABELS]}
    ),
    "header": csv("a,b,c,d,label\n", "{x},{y}\n"),
    "no header": csv("", "{x},{y}\n"),
    "no header, label first": csv("", "{y},{x}\n"),
    "no header, words": csv("", "{x},{y}\n", labels=np.array(list("abc"))[LABELS]),
    "no header, ids": csv("", "{i},{x},{y}\n"),
    "pandas": csv(",0,1,2,3,label\n", "{i},{x},{y}\n"),
    "ids": csv("patient_id,file,a,b,c,d,Class\n", "{big},img{i}.png,{x},{y}\n"),
    "excel": csv("\ufeffsep=;\r\na;b;c;d;label\r\n", "{x};{y}\r\n;;;;\r\n", ";", ","),
    "tabs and a title": csv("Run 4\n\na\tb\tc\td\tlabel\n", "{x}\t{y}\n\n", "\t"),
    "trailing comma": csv("a,b,c,d,label,\n", "{x},{y},\n"),
}


def stored(folder, path, keys=None):
    source = StoredDomain(prepare(folder / "work", path, path, keys).prepared.source)
    return source.features[:].tolist(), source.labels.tolist()


@pytest.fixture
def clean(tmp_path):
    np.savez(tmp_path / "clean.npz", rows=ROWS, labels=LABELS)
    return tmp_path / "clean.npz"


@pytest.mark.parametrize("form", FORMS)
def test_same_result_as_the_clean_form(tmp_path, clean, form):
    FORMS[form](tmp_path / "form")
    rows, labels = stored(tmp_path, next(tmp_path.glob("form.*")))
    assert (rows, labels) == stored(tmp_path, clean)
    assert sorted(zip(rows, labels, strict=True)) == sorted(zip(ROWS.tolist(), LABELS, strict=True))


def test_the_settings_name_the_label_and_other_columns(tmp_path, clean):
    csv("a,b,c,d,species,site\n", "{x},{y},north\n")(tmp_path / "f")
    with pytest.raises(SubalignError, match=r"data\.label_column.*species"):
        stored(tmp_path, tmp_path / "f.csv")
    keys = {"data.label_column": "species"}
    with pytest.raises(SubalignError, match="line 2, column 'site'"):
        stored(tmp_path, tmp_path / "f.csv", keys)
    keys["data.ignore_columns"] = ["site"]
    assert stored(tmp_path, tmp_path / "f.csv", keys) == stored(tmp_path, clean)


def test_columns_are_matched_by_name(tmp_path):
    (tmp_path / "s.csv").write_text("a,b,label\n1.5,2.5,x\n3.5,4.5,y\n")
    (tmp_path / "t.csv").write_text("b,a\n2.5,1.5\n")
    workspace = prepare(tmp_path / "work", tmp_path / "s.csv", tmp_path / "t.csv")
    assert StoredDomain(workspace.prepared.target()).features[:].tolist() == [[1.5, 2.5]]
    assert Answers.load(workspace.answers / "0").labels.tolist() == [-1]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": ROWS, "b": ROWS}, r"found a \(12, 4\), b \(12, 4\)"),
        ({"a": ROWS, "b": LABELS, "c": LABELS}, r"found a .*, b .*, c "),
        ({"a": ROWS, "b": LABELS[:5]}, r"b \(5,\)"),
        ({"a": ROWS[:, :3]}, "width 3, but the source holds features of width 4"),
        ({"a": np.where(np.arange(12)[:, None] % 9 == 2, np.nan, ROWS)}, "NaN.* rows 2, 11"),
        ({"a": ROWS, "b": LABELS + 1}, "from 0 and the other from 1"),
        ({"a": ROWS, "b": LABELS.astype(object)}, "Python objects"),
        ({"a": ROWS[:0]}, "is empty"),
    ],
)
def test_a_bad_target_is_refused_with_its_cause(tmp_path, clean, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(SubalignError, match=message):
        prepare(tmp_path / "work", clean, tmp_path / "bad.npz")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("{},200.5", "not a number"),
        ("{} kg", "not a number"),
        ("{},200", "mixes points and commas"),
    ],
)
def test_a_formatted_number_is_neither_misread_nor_taken_for_an_id(tmp_path, cell, message):
    lines = [f"0.{i};{cell.format(i + 1)};{i % 2}" for i in range(8)]
    (tmp_path / "f.csv").write_text("\n".join(["a;b;label", *lines]))
    with pytest.raises(SubalignError, match=message):
        stored(tmp_path, tmp_path / "f.csv")


@pytest.mark.parametrize("line", ["Total,9.5,9.5,", ",9.5,9.5,Grand total", "Mean:,1.5,1.5,"])
def test_a_summary_line_is_not_a_sample(tmp_path, line):
    lines = ["id,a,b,label", *(f"r{i},{i}.5,0.5,{('low', 'average')[i % 2]}" for i in range(6))]
    (tmp_path / "s.csv").write_text("\n".join(lines))
    (tmp_path / "t.csv").write_text("\n".join([*lines, line]))
    prepare(tmp_path / "work", tmp_path / "s.csv", tmp_path / "s.csv")
    with pytest.raises(SubalignError, match=r"t\.csv, line 8: .* looks like a summary"):
        prepare(tmp_path / "work", tmp_path / "s.csv", tmp_path / "t.csv")
