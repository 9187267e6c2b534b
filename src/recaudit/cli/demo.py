from pathlib import Path
from typing import Annotated

import typer

import recaudit
from recaudit.cli import shared

EXAMPLE = "recaudit demo --out demo"


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Takes the synthetic release and its report.")] = Path(
        "recaudit-demo"
    ),
    json: shared.Json = False,
    verbose: shared.Verbose = False,
    quiet: shared.Quiet = False,
) -> None:
    """Audit a small synthetic release with planted faults."""
    shared.show(recaudit.demo(out=out, quiet=quiet), json, verbose)
