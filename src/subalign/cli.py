"""The command line. Each command imports what it needs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from subalign.core.errors import SubalignError, exit_on_error

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_DOMAIN = "A folder, list file, feature file or catalogue name."
Domain = Annotated[str, typer.Argument(help=_DOMAIN)]
ModelFolder = Annotated[Path, typer.Argument(help="A model folder.")]
Out = Annotated[Path, typer.Option(help="The folder to write to.")]
Target = Annotated[int | None, typer.Option(help="Which of the model's targets, from 0.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set-param", "-S", metavar="KEY=VALUE", help="Set a key of params.yaml."),
]


def _parsed(overrides: list[str] | None) -> dict[str, object]:
    from subalign.settings import parse_overrides

    return parse_overrides(overrides or [])


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("subalign"))
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Adapt a classifier to a new domain that has no labels."""


@app.command()
def adapt(source: Domain, target: Domain, out: Out, overrides: Overrides = None) -> None:
    """Adapt from a labelled source, and predict on the target."""
    from subalign import api

    print(api.adapt(source, target, out, _parsed(overrides)))


@app.command()
def extend(model: ModelFolder, new_target: Domain, out: Out, overrides: Overrides = None) -> None:
    """Add a target to a model without training its network again."""
    from subalign import api

    print(api.extend(model, new_target, out, _parsed(overrides)))


@app.command()
def predict(
    model: ModelFolder,
    samples: Annotated[str, typer.Argument(metavar="INPUT", help=f"An image. Or: {_DOMAIN}")],
    target: Target = None,
    overrides: Overrides = None,
) -> None:
    """Print path,label,confidence as CSV."""
    from subalign.core.text import PREDICTION_HEADER, prediction_row, print_csv
    from subalign.model import load

    predictions = load(model).predict(samples, target, _parsed(overrides))
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    print_csv(sys.stdout, PREDICTION_HEADER, (prediction_row(*row) for row in predictions))


@app.command()
def export(
    model: ModelFolder,
    onnx: Annotated[Path, typer.Option(help="The file to write.")],
    target: Target = None,
) -> None:
    """Write one ONNX graph from pixels to class probabilities."""
    from subalign.export import export_onnx
    from subalign.model import load

    export_onnx(load(model), onnx, target)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Create a git and DVC project that runs the pipeline."""
    from subalign.scaffold import create_project

    create_project(folder)
    print(f"Created {folder}. Commit it and run `dvc repro` there. Your data goes in data/input/.")


@app.command()
def check(
    revision: Annotated[str, typer.Argument(help="The revision to compare with.")] = "HEAD",
    tolerance: Annotated[float, typer.Option(help="The largest drop that passes.")] = 0.01,
) -> None:
    """Fail if `dvc metrics diff` shows a drop past the tolerance."""
    from subalign.gate import judge, read_changes

    if not 0 <= tolerance < 1:
        raise SubalignError("--tolerance is a fraction from 0 to below 1: 0.01 is one point")
    report, passed = judge(read_changes(revision), tolerance)
    print(report)
    raise typer.Exit(0 if passed else 1)


@app.command()
def benchmark(
    suite: Annotated[str, typer.Argument(help="A suite's name; a wrong one lists them all.")],
    out: Out = Path("benchmark-results"),
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds, from 0.")] = 3,
    domain: Annotated[
        list[str] | None, typer.Option(help="Run on these domains; give it once for each.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(help="Only cells whose row and column hold each of these texts."),
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Reproduce a table or figure of the papers."""
    from subalign.benchmark.run import run_suite

    print(run_suite(suite, out, seeds, domain or [], only or [], _parsed(overrides)))


def main() -> None:
    with exit_on_error():
        app()
