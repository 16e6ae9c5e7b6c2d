"""The schema of params.yaml. Every stage imports this, so it imports nothing heavy."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from subalign.core.errors import SubalignError

Auto = Literal["auto"]
DeepMethod = Literal["none", "primary_only", "independent", "joint", "alternating"]
ClosedForm = Literal["sa", "sda", "gfk", "coral"]
Method = Literal[DeepMethod, ClosedForm]


def _whole_number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


Count = Annotated[int, Field(ge=1, le=10**9)]
Weight = Annotated[float, Field(ge=0, le=1e6)]
Rate = Annotated[float, Field(gt=0, le=10)]
Share = Annotated[float, Field(gt=0, le=1)]
Name = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]+$")]
ClassName = Annotated[Name, BeforeValidator(_whole_number_as_text)]

_NAME = "a name (quote one that looks like a number)"
_COUNT = "a whole number from 1"
_WEIGHT = "a number from 0"
_RATE = "a number above 0, at most 10"
_SHARE = "a number above 0, at most 1"
_SWITCH = "auto, true or false"


def _key(default: Any, allowed: str) -> Any:
    return Field(default=default, description=allowed)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class DataSettings(_Section):
    root: Name = _key("data/input", "the path of a folder")
    source: Name = _key("optdigits", _NAME)
    target: Name = _key("mnist5k", _NAME)
    later_targets: list[Name] = _key([], "a list of names, such as [usps]")
    label_column: Name = _key("auto", "auto or a column name")
    ignore_columns: list[Name] = _key([], "a list of column names")
    skip_unreadable: bool = _key(False, "true or false")
    target_fraction: Share = _key(1.0, _SHARE)
    target_classes: list[ClassName] = _key([], "a list of class names")
    class_shares: Literal["auto", "estimated", "uniform"] = _key(
        "auto", "auto, estimated or uniform"
    )


class TafeSettings(_Section):
    backbone: Name = _key("auto", "auto, digits or a timm model name")
    finetune: Auto | bool = _key("auto", _SWITCH)
    image_size: Auto | Annotated[int, Field(ge=8, le=1024)] = _key("auto", "auto or 8 to 1024")
    steps: Auto | Count = _key("auto", f"auto or {_COUNT}")
    batch_size: Auto | Annotated[int, Field(ge=2, le=65536)] = _key("auto", "auto or 2 to 65536")
    learning_rate: Auto | Rate = _key("auto", f"auto or {_RATE}")
    entropy_weight: Auto | Weight = _key("auto", f"auto or {_WEIGHT}")
    balance_weight: Auto | Weight = _key("auto", f"auto or {_WEIGHT}")


class SubspaceSettings(_Section):
    kind: Literal["single", "multi"] = _key("single", "single or multi")
    dim: Auto | Count = _key("auto", f"auto or {_COUNT}")
    source_tolerance: Auto | Share = _key("auto", f"auto or {_SHARE}")
    target_tolerance: Auto | Share = _key("auto", f"auto or {_SHARE}")


class AlignSettings(_Section):
    method: Auto | Method = _key(
        "alternating",
        "auto, none, primary_only, independent, joint, alternating, sa, sda, gfk or coral",
    )
    classifier: Literal["linear", "nearest_neighbor"] = _key("linear", "linear or nearest_neighbor")
    neighbor_metric: Literal["euclidean", "cosine"] = _key("euclidean", "euclidean or cosine")
    matching: Literal["auto", "greedy", "transport"] = _key("auto", "auto, greedy or transport")
    self_training: Auto | bool = _key("auto", _SWITCH)
    guard: Auto | bool = _key("auto", _SWITCH)
    iterations: Count = _key(10, _COUNT)
    steps: Count = _key(10, _COUNT)
    classifier_learning_rate: Rate = _key(1e-4, _RATE)
    phi_learning_rate: Rate = _key(1e-3, _RATE)
    entropy_weight: Weight = _key(0.1, _WEIGHT)
    balance_weight: Weight = _key(0.1, _WEIGHT)


class SweepSettings(_Section):
    dims: list[Count] = _key([], "a list of whole numbers from 1")
    trials: Count = _key(5, _COUNT)


class ComputeSettings(_Section):
    device: Literal["auto", "cpu", "cuda", "mps"] = _key("auto", "auto, cpu, cuda or mps")
    precision: Literal["auto", "fp32"] = _key("auto", "auto or fp32")
    processes: Annotated[int, Field(ge=1, le=256)] = _key(1, "1 to 256")
    nodes: Count = _key(1, _COUNT)
    rendezvous: Annotated[str, Field(pattern=r"^([\w.\-]+:\d+)?$")] = _key("", "HOST:PORT or ''")


class Settings(_Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = _key(0, "a whole number from 0 to 4294967295")
    recipe: Literal["default", "paper"] = _key("default", "default or paper")
    data: DataSettings = DataSettings()
    tafe: TafeSettings = TafeSettings()
    subspace: SubspaceSettings = SubspaceSettings()
    align: AlignSettings = AlignSettings()
    sweep: SweepSettings = SweepSettings()
    compute: ComputeSettings = ComputeSettings()

    @property
    def follows_paper(self) -> bool:
        return self.recipe == "paper"

    @property
    def estimates_shares(self) -> bool:
        choice = self.data.class_shares
        return not self.follows_paper if choice == "auto" else choice == "estimated"

    @property
    def matching(self) -> Literal["greedy", "transport"]:
        if self.align.matching == "auto":
            return "greedy" if self.follows_paper else "transport"
        return self.align.matching

    def updated(self, overrides: Mapping[str, object]) -> "Settings":
        """A validated copy with dotted keys replaced, such as `{"subspace.dim": 16}`."""
        tree = self.model_dump()
        for key, value in overrides.items():
            section, _, leaf = key.partition(".")
            if leaf and isinstance(tree.get(section), dict):
                tree[section][leaf] = value
            else:
                tree[key] = value
        return validate(tree)

    def restricted_to(self, keys: Iterable[str]) -> Self:
        """A copy on which reading any other key raises, so a stage cannot depend on it unseen."""
        listed = set(keys)
        copy = self.model_copy(deep=True)
        for name, value in list(vars(copy).items()):
            if name in listed:
                continue
            if isinstance(value, _Section):
                for leaf in [leaf for leaf in vars(value) if f"{name}.{leaf}" not in listed]:
                    del vars(value)[leaf]
            else:
                del vars(copy)[name]
        return copy


def validate(tree: object) -> Settings:
    try:
        settings = Settings.model_validate(tree)
    except ValidationError as error:
        raise SubalignError(_explain(error.errors()[0])) from None
    _refuse_conflicts(settings)
    return settings


def read_settings(path: Path) -> Settings:
    tree = _parse_yaml(path.read_bytes(), str(path))
    return validate({} if tree is None else tree)


def parse_overrides(assignments: Iterable[str]) -> dict[str, object]:
    """Turn `key=value` strings, as given to `-S`, into the mapping that `updated` takes."""
    overrides: dict[str, object] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SubalignError(f"-S {assignment!r}: expected key=value")
        overrides[key.strip()] = _parse_yaml(text, key)
    return overrides


def _parse_yaml(text: str | bytes, origin: str) -> object:
    # YAML 1.2, as DVC reads it: 1e-06 is a number and `no` is a word.
    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, TypeError, LookupError, RecursionError) as error:
        raise SubalignError(f"{origin}: not valid YAML: {' '.join(str(error).split())}") from None


def _explain(problem: Mapping[str, Any]) -> str:
    section: type[BaseModel] = Settings
    prefix = ""
    for name in map(str, problem["loc"]):
        fields = section.model_fields
        if name not in fields:
            close = get_close_matches(name, fields, n=1)
            hint = f" (did you mean {prefix}{close[0]}?)" if close else ""
            return f"{prefix}{name}: unknown key{hint}; allowed: {', '.join(fields)}"
        if not isinstance(fields[name].default, _Section):
            allowed = fields[name].description
            return f"{prefix}{name}: {problem['input']!r:.80} is not allowed; use {allowed}"
        section, prefix = type(fields[name].default), f"{name}."
    keys = ", ".join(section.model_fields)
    return f"{prefix.rstrip('.') or 'settings'}: expected a mapping with keys among {keys}"


def _refuse_conflicts(settings: Settings) -> None:
    method = settings.align.method
    if settings.subspace.kind == "multi" and method in ("gfk", "coral"):
        raise SubalignError(
            f"align.method: {method} is defined for one subspace per domain; "
            "use subspace.kind=single or another method"
        )
    if settings.tafe.backbone == "digits" and settings.tafe.finetune is False:
        raise SubalignError("tafe.finetune: the digit network is not pretrained; use auto or true")
    if settings.compute.nodes > 1 and not settings.compute.rendezvous:
        raise SubalignError("compute.rendezvous: use HOST:PORT when compute.nodes is above 1")
