"""The user's own folders under DVC: always watched, never in git."""

import re
import shutil

import subalign
from support import QUICK, write_digits

FOLDERS = {"data.source": "source", "data.target": "target"}


def test_images_give_what_adapt_gives_and_stay_out_of_git(project, tmp_path):
    source, target = write_digits(project.input)
    project.run("dvc", "exp", "run", "-S", "data.source=source", "-S", "data.target=target")
    run = subalign.adapt(source, target, tmp_path / "run", QUICK)
    for ours, theirs in (("predictions.csv",) * 2, ("metrics/metrics.json", "metrics.json")):
        assert (project.folder / ours).read_bytes() == (run.folder / theirs).read_bytes()

    project.commit()
    in_git = project.run("git", "rev-list", "--all", "--objects")
    assert not re.search(r"data/input/\w|report\.html\n|predictions\.csv|data/prepared", in_git)

    shutil.copyfile(source / "one/0.png", target / "one/new.png")
    assert project.repro("download") == {"download"}
    shutil.copyfile(source / "one/1.png", target / "one/new.png")
    assert project.repro("download") == {"download"}


def test_a_root_that_git_would_commit_is_refused(project):
    write_digits(project.folder / "photos", 2)
    project.set(FOLDERS | {"data.root": "photos"})
    assert "git does not ignore photos" in project.run("dvc", "repro", ok=False)


def test_only_links_that_dvc_can_watch_are_taken(project, tmp_path):
    source, target = write_digits(tmp_path / "outside", 2)
    (project.input / "source").symlink_to(source)
    for keys in (FOLDERS, {"data.source": str(source)}):
        project.set(keys)
        assert "Point data.root" in project.run("dvc", "repro", "download", ok=False)

    (project.folder / "linked").symlink_to(tmp_path / "outside")
    (target / "one/link.png").symlink_to(source / "one/0.png")
    project.set(FOLDERS | {"data.root": "linked"})
    assert project.repro("download") == {"download"}


def test_a_copy_without_ignored_files_names_the_fix(project):
    output = project.run("dvc", "exp", "run", "--temp", ok=False)
    assert "data.root as an absolute path, or add `-C data/input/source.npz`" in output
