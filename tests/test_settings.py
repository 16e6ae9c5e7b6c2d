import pytest
from ruamel.yaml import YAML

from subalign import SubalignError
from subalign.settings import Settings, parse_overrides, read_settings
from support import ROOT, shell


def test_params_yaml_holds_every_default():
    assert YAML(typ="safe").load(ROOT / "params.yaml") == Settings().model_dump()


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("subspace.dims=3", "subspace.dims: unknown key .did you mean subspace.dim"),
        ("sede=3", "sede: unknown key"),
        ("subspace.dim=0", "subspace.dim: 0 is not allowed; use auto or a whole number"),
        ("subspace.dim=true", "subspace.dim: True"),
        ("subspace.dim=2.5", "subspace.dim: 2.5"),
        ("align.method=best", "align.method: .*alternating"),
        ("align.guard=no", "align.guard: 'no' .*true or false"),
        ("tafe.learning_rate=.nan", "tafe.learning_rate"),
        ("data.later_targets=usps", "data.later_targets: .*a list"),
        ("data.source=2024_01", "data.source: .*quote"),
        ("align=3", "align: expected a mapping"),
        ("compute.nodes=2", "compute.rendezvous"),
        ("seed", "expected key=value"),
    ],
)
def test_a_bad_setting_gives_one_line(assignment, message):
    with pytest.raises(SubalignError, match=message) as caught:
        Settings().updated(parse_overrides([assignment]))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(("text", "rate"), [("1e-4", 1e-4), ("0.000001", 1e-6), ("1", 1)])
def test_numbers_in_every_spelling(text, rate):
    settings = Settings().updated(parse_overrides([f"tafe.learning_rate={text}"]))
    assert settings.tafe.learning_rate == rate


def test_a_file_saved_on_windows(tmp_path):
    (tmp_path / "p.yaml").write_bytes("\ufeffdata:\r\n  source: café\r\n".encode())
    assert read_settings(tmp_path / "p.yaml").data.source == "café"


def test_a_stage_cannot_read_a_key_that_it_does_not_list():
    settings = Settings().restricted_to(["seed", "data.root"])
    assert (settings.seed, settings.data.root) == (0, "data/input")
    for read in (
        lambda: settings.recipe,
        lambda: settings.data.source,
        lambda: settings.align.guard,
    ):
        with pytest.raises(AttributeError):
            read()


def test_the_command_line_refuses_before_any_work(tmp_path):
    output = shell("subalign", "adapt", "a", "b", "--out", tmp_path / "o", "-S", "seed=x", ok=False)
    assert output.startswith("error: seed:")
    assert output.count("\n") == 1
    assert not (tmp_path / "o").exists()
