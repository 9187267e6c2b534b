"""Options that several commands take, and printing a result."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recaudit.errors import RefusedError

if TYPE_CHECKING:
    from recaudit.report.results.output import Output

Source = Annotated[
    str, typer.Argument(metavar="PATH", help="A folder, data file, zip archive or hf://datasets/OWNER/NAME.")
]
NewFolder = Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder to write.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A recaudit.toml kept outside the release.")]
TextFiles = Annotated[
    list[Path] | None,
    typer.Option("--text", metavar="PATH", help="An item table, or HuggingKG's JSON files or their folder."),
]
MinRating = Annotated[float | None, typer.Option(metavar="X", help="Rows rated below X are not interactions.")]
BundleName = Annotated[
    str | None, typer.Option("--bundle", metavar="NAME", help="Which bundle, where there are several.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show every check, metric and table.")]
SplitSeed = Annotated[
    int, typer.Option(metavar="S", help="Seed for splitting unsplit data, or carving a validation split.")
]
Ignore = Annotated[list[str] | None, typer.Option(metavar="ID,…", help="Checks, or families of checks, to leave out.")]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 1 on warnings too.")]
Expect = Annotated[
    list[str] | None,
    typer.Option(metavar="users=N,items=N,pairs=N", help="A paper's stated counts, to check against the data."),
]
EpochCap = Annotated[int | None, typer.Option(metavar="N", help="The logged runs' epoch cap, overruling the logs.")]
Patience = Annotated[int | None, typer.Option(metavar="P", help="Their patience in evaluations, overruling the logs.")]
Models = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="Methods to train, such as kgin,kgrec,kgcl,lightgcn.")
]
Seeds = Annotated[list[str] | None, typer.Option(metavar="1,2,3", help="Training seeds.  [default: 1,2,3]")]
Epochs = Annotated[int | None, typer.Option(metavar="N", help="The epoch cap.  [default: 100]")]
ExtendTo = Annotated[
    int | None,
    typer.Option(metavar="N", help="A larger cap for runs that the first ended; 0 for none.  [default: 500]"),
]
Preset = Annotated[
    str | None, typer.Option(metavar="huggingbench", help="That benchmark's settings, as they took effect.")
]
PlanFile = Annotated[str | None, typer.Option(metavar="FILE|huggingbench", help="A study file, or the shipped one.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Runs at once.  [default: what cores and memory allow]")]
Device = Annotated[str, typer.Option(metavar="cpu|cuda", help="Where to train.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Send the runs to this Ray cluster.")]


def words(listed: str | list[str] | None) -> list[str] | None:
    """The values of an option that may be repeated, and may hold several values separated by commas."""
    if listed is None:
        return None
    joined = listed if isinstance(listed, str) else ",".join(listed)
    return [word.strip() for word in joined.split(",") if word.strip()]


def whole_numbers(listed: str | list[str] | None) -> list[int] | None:
    numbers = words(listed)
    if numbers is None:
        return None
    if not all(number.isdecimal() for number in numbers):
        raise RefusedError(f"expected whole numbers separated by commas, not {','.join(numbers)!r}")
    return [int(number) for number in numbers]


def assignments(listed: list[str] | None) -> dict[str, str]:
    values = {}
    for assignment in listed or ():
        name, equals_sign, value = assignment.partition("=")
        if not equals_sign:
            raise RefusedError(f"expected NAME=VALUE, not {assignment!r}")
        values[name.strip().replace("-", "_")] = value
    return values


def show(result: "Output", as_json: bool, verbose: bool = False) -> None:
    from rich.console import Console

    from recaudit.report.terminal import PIPE_WIDTH, print_blocks

    if as_json:
        print(result.to_json())
        return
    console = Console()
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    print_blocks(console, result._blocks() if verbose else result._summary(), verbose)


def finish(result: "Output", as_json: bool, verbose: bool = False) -> None:
    show(result, as_json, verbose)
    raise typer.Exit(0 if result.ok else 1)
