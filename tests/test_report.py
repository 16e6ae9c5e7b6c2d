"""Users' names stay text, in a real browser too."""

import os
import shutil
from html.parser import HTMLParser

import pytest

import subalign
from subalign.core.text import latex_table, markdown_table
from support import QUICK, WORDS, read_csv, shell, write_digits

SCRIPT = "<script>document.title='ran'"
NAMES = (SCRIPT, "=1+1", "$x^$")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    for domain in write_digits(folder, 6):
        (domain / "one/0.png").rename(domain / 'one/"><img src=x onerror=alert(1)>.png')
        for word, name in zip(WORDS, NAMES, strict=True):
            (domain / word).rename(domain / name)
    return subalign.adapt(folder / "source", folder / "target", folder / "out", QUICK)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_report_in_chromium(run, tmp_path):
    quiet = ("quic", "gpu", "background-networking", "component-update", "sync")
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path}"]
    flags += [f"--disable-{name}" for name in quiet] + ["--no-sandbox"] * (os.geteuid() == 0)
    page = Page(shell("chromium", *flags, "--dump-dom", (run.folder / "report.html").as_uri()))
    assert {"subalign report", "Confusion matrix", *NAMES} <= set(page.texts)
    assert "script" not in dict(page.tags)
    sources = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(sources) >= 3 + 18
    assert all(source.startswith("data:image/") for source in sources)


def test_a_spreadsheet_gets_no_formula(run):
    for name in ("predictions.csv", "plots/tsne.csv", "results/class_shares.csv"):
        cells = [cell for row in read_csv(run.folder / name) for cell in row.values()]
        assert any(cell.startswith("'=1+1") for cell in cells)
        assert not any(cell.startswith("=") for cell in cells)


def test_markdown_and_latex_keep_names_as_text():
    from markdown_it import MarkdownIt

    names = [*NAMES, "a|b", "*x* _y_ [z](w)", "back_pack", "&amp;"]
    page = Page(
        MarkdownIt().enable("table").render(markdown_table([["name"], *([n] for n in names)]))
    )
    assert [text for text in page.texts if text.strip()] == ["name", *names]
    assert r"\$x\textasciicircum{}\$ & a\_b\%" in latex_table([["h", "i"], ["$x^$", "a_b%"]])
