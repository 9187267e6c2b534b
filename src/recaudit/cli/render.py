from pathlib import Path
from typing import Annotated

import typer

import recaudit
from recaudit.cli import shared

EXAMPLE = "recaudit render audit/report.json --out rebuilt"


def command(
    report: Annotated[Path, typer.Argument(help="A report.json that audit wrote.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Takes the rebuilt page and tables.")] = None,
    json: shared.Json = False,
    verbose: shared.Verbose = False,
) -> None:
    """Show or rebuild a report from its report.json alone."""
    shared.show(recaudit.render(report, out=out), json, verbose)
