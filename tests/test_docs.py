"""The commands in the guides, run as a reader would, on photograph-sized images."""

import re
import time

import pytest

from support import ROOT, Project, read_csv, set_params, write_digits

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").glob("*.md")])


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A reader who has two folders, the second without labels, and has followed own-data.md."""
    project = Project(tmp_path_factory.mktemp("docs") / "project")
    photos = project.folder.parent / "photos"
    for domain in write_digits(photos, 5, side=80, names=("studio", "street", "night"))[1:]:
        for i, path in enumerate(sorted(domain.rglob("*.png"))):
            path.rename(domain / f"{i}.png")
    set_params(project.folder, {"tafe.image_size": 56})
    project.commit()
    for block in blocks("own-data.md", "sh"):
        project.run("bash", "-ec", block)
    return project


def test_from_two_folders_to_predictions(project):
    for name in ("predictions.csv", "../run/predictions.csv"):
        assert len(read_csv(project.folder / name)) == 15
    assert "dinov2" in (project.folder / "report.html").read_text()


def test_deployment(project):
    project.commit()
    for block in blocks("deployment.md", "sh"):
        project.run("bash", "-ec", block)
    printed = project.run("python", "-c", "\n".join(blocks("deployment.md", "python")))
    assert "(1, 3)" in printed
    assert len(read_csv(project.folder.parent / "run2/predictions.csv")) == 15


def test_a_queued_sweep_on_own_folders_reuses_the_network(project):
    project.commit()
    (block,) = blocks("experiments.md", "sh")
    project.run("bash", "-ec", block)
    deadline = time.monotonic() + 300
    while re.search("Queued|Running", status := project.run("dvc", "queue", "status")):
        assert time.monotonic() < deadline, status
        time.sleep(2)
    tasks = re.findall(r"^(\w+) .*Success", status, re.MULTILINE)
    assert len(tasks) == 3, status
    for task in tasks:
        ran = re.findall(r"Running stage '(\w+)'", project.run("dvc", "queue", "logs", task))
        assert "train_tafe" not in ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_code_exist(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for module, name in re.findall(r"`([\w/]+\.py): (\w+)`", text):
        assert re.search(rf"(def|class) {name}\b", (ROOT / "src/subalign" / module).read_text())
    assert text.startswith("# ")
