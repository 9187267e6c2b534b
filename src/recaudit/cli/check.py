from pathlib import Path
from typing import Annotated

import typer

import recaudit
from recaudit.cli import shared

EXAMPLE = "recaudit check datasets/last-fm --strict --ignore splits.cold"


def command(
    path: shared.Source,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Takes every violation, and recovered id tables.")
    ] = None,
    ignore: shared.Ignore = None,
    strict: shared.Strict = False,
    config: shared.Config = None,
    text: shared.TextFiles = None,
    json: shared.Json = False,
    verbose: shared.Verbose = False,
    quiet: shared.Quiet = False,
) -> None:
    """Do the files agree? Exits with 1 if a check fails."""
    release = shared.release(path, config, text, quiet)
    shared.finish(
        recaudit.check(release, out=out, ignore=shared.words(ignore) or (), strict=strict, quiet=quiet), json, verbose
    )
