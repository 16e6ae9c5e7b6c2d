"""Each suite, on small generated copies of its data set's layout."""

import numpy as np
import pytest
from scipy.io import savemat

from subalign.benchmark import robustness, runner
from subalign.benchmark.distortions import DISTORTIONS, distort, labels_of
from subalign.benchmark.run import run_suite
from subalign.data.catalogue import open_catalogue
from subalign.settings import Settings
from support import QUICK, TINY_RESNET, blobs, read_csv, shell, write_digits

SMALL = QUICK | {"tafe.steps": 2, "tafe.batch_size": 4, "align.iterations": 1}


@pytest.fixture(scope="module", autouse=True)
def catalogue(tmp_path_factory):
    home = tmp_path_factory.mktemp("catalogue")
    for folder, names in {
        "office31": [f"{name}/images" for name in ("amazon", "dslr", "webcam")],
        "office-home/OfficeHome": ["Art", "Clipart", "Product", "Real World"],
        "imageclef": ["c", "i", "p"],
        "visda": ["train", "validation"],
    }.items():
        write_digits(home / folder, 4, names=names)
    for name in ("office-caltech10-decaf", "svhn"):
        (home / name).mkdir()
    for seed, name in enumerate(("amazon", "caltech", "dslr", "webcam")):
        rows, labels = blobs(40, 8, 3, seed=seed)
        savemat(
            home / f"office-caltech10-decaf/{name}_decaf.mat",
            {"feas": np.exp(rows), "labels": labels + 1},
        )
    for split in ("train", "test"):
        pixels = np.random.default_rng(0).integers(0, 255, (32, 32, 3, 20), np.uint8)
        savemat(home / f"svhn/{split}_32x32.mat", {"X": pixels, "y": np.arange(20) % 10 + 1})
    (home / "mnist/MNIST/raw").mkdir(parents=True)
    for prefix in ("train", "t10k"):
        raw = home / f"mnist/MNIST/raw/{prefix}"
        raw.with_name(f"{prefix}-images-idx3-ubyte").write_bytes(
            np.random.default_rng(0).bytes(16 + 7840)
        )
        raw.with_name(f"{prefix}-labels-idx1-ubyte").write_bytes(bytes(8) + bytes(range(10)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUBALIGN_DATA", str(home))
        yield


@pytest.mark.parametrize(
    ("suite", "only", "measured", "published"),
    [
        ("digits", "svhn → mnist", 4, 95.6),
        ("imageclef", "i → p", 4, 80.16),
        ("visda", "synthetic", 6, 73.02),
        ("office-home", "real-world → art", 4, 68.7),
        ("office31", "dslr → webcam", 4, None),
        ("office-caltech10-decaf", "dslr → webcam", 10, 99.66),
        ("ablation", "c → i", 5, None),
        ("partial", "art → clipart", 4, 51.1),
        ("progressive", "product → art", 3, 56.1),
        ("steps", "amazon → dslr", 6, None),
    ],
)
def test_a_suite_writes_its_tables(tmp_path, suite, only, measured, published):
    markdown = run_suite(suite, tmp_path, 1, [], [only], SMALL)
    rows = read_csv(tmp_path / f"{suite}.csv")
    ours = [row for row in rows if not row["method"].startswith("published")]
    assert len(ours) == measured
    assert all(0 <= float(row["mean"]) <= 100 for row in ours)
    assert published is None or published in [float(row["mean"]) for row in rows if row not in ours]
    assert only in markdown
    assert (tmp_path / f"{suite}.tex").read_text().startswith(r"\begin{tabular}")


def test_curves_on_other_data(tmp_path, features):
    run_suite("data-efficiency", tmp_path, 1, list(map(str, features[:2])), [], SMALL)
    assert len(read_csv(tmp_path / "data-efficiency.csv")) == 2 * 5
    tiny = SMALL | {"tafe.backbone": TINY_RESNET, "tafe.image_size": 32}
    run_suite("backbones", tmp_path, 1, [], [], tiny)
    assert len(read_csv(tmp_path / "backbones.csv")) == 2 * 5
    assert all((tmp_path / f"{name}.png").exists() for name in ("backbones", "data-efficiency"))


def test_seeds_share_training_and_an_interrupted_suite_resumes(tmp_path, monkeypatch):
    trained, aligned, real_train, real_align = [], [], runner.train_tafe, runner.align

    def align(*arguments):
        aligned.append(arguments)
        if len(aligned) == 7:
            raise KeyboardInterrupt
        real_align(*arguments)

    monkeypatch.setattr(runner, "train_tafe", lambda *a: trained.append(a) or real_train(*a))
    monkeypatch.setattr(runner, "align", align)
    with pytest.raises(KeyboardInterrupt):
        run_suite("ablation", tmp_path, 3, [], ["c → i"], SMALL)
    run_suite("ablation", tmp_path, 3, [], ["c → i"], SMALL)
    assert (len(trained), len(aligned)) == (3, 15 + 1)
    for row in read_csv(tmp_path / "ablation.csv"):
        seeds = [float(row[f"seed_{i}"]) for i in range(3)]
        expected = np.mean(seeds), np.std(seeds, ddof=1), min(seeds)
        assert [float(row[key]) for key in ("mean", "sd", "worst")] == pytest.approx(
            expected, abs=0.02
        )


def test_robustness_from_the_command_line(tmp_path, features):
    domains = ("--domain", features[0], "--domain", features[1])
    options = ("--seeds", 1, "--only", "one class", "--out", tmp_path, "-S", "align.steps=1")
    assert "| gain |" in shell("subalign", "benchmark", "robustness", *domains, *options)


def test_the_robustness_cases_cover_every_distortion():
    cells = list(robustness.ROBUSTNESS.cells([], Settings()))
    rows = {cell.row for cell in cells}
    assert len(rows) == 2 * sum(row.startswith("held out") for row in rows) >= 40
    assert len({row.split(": ")[1] for row in rows}) == len(rows)
    assert {cell.distortion for cell in cells} == set(DISTORTIONS)


def test_distortions_do_what_they_say():
    digits = open_catalogue("optdigits", None)

    def sizes(name, side):
        return np.unique(labels_of(distort(name, digits, digits, 0)[side]), return_counts=True)[1]

    assert sizes("target 10:1", 1).max() / sizes("target 10:1", 1).min() == pytest.approx(
        10, rel=0.1
    )
    assert sizes("source 100:1", 0).min() == 2
    assert [len(sizes(n, 1)) for n in ("one class", "two classes", "a third of the classes")] == [
        1,
        2,
        3,
    ]
    assert (sizes("20 images", 1).sum(), sizes("five per class", 0).tolist()) == (20, [5] * 10)
    assert len(sizes("20% unknown", 0)) == 8
    truth, noisy = (
        dict(zip(digits.names, digits.labels, strict=True)),
        distort("10% wrong labels", digits, digits, 0)[0],
    )
    wrong = np.mean(
        [truth[name] != label for name, label in zip(noisy.names, noisy.labels, strict=True)]
    )
    assert wrong == pytest.approx(0.1, abs=0.02)
    assert distort("inverted", digits, digits, 0)[1].images.mean() == pytest.approx(
        255 - digits.images.mean()
    )
