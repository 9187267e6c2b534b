from pathlib import Path
from typing import Annotated

import typer

import recaudit
from recaudit.cli import shared

EXAMPLE = "recaudit check datasets/last-fm --strict --ignore splits.cold"


def command(
    path: shared.Source,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Takes check.json, junit.xml, summary.md, every violation and recovered ids."),
    ] = None,
    ignore: shared.Ignore = None,
    strict: shared.Strict = False,
    expect: shared.Expect = None,
    config: shared.Config = None,
    text: shared.TextFiles = None,
    min_rating: shared.MinRating = None,
    json: shared.Json = False,
    verbose: shared.Verbose = False,
    quiet: shared.Quiet = False,
) -> None:
    """Do the files agree? Exits with 1 if a check fails."""
    result = recaudit.check(
        path,
        out=out,
        ignore=shared.words(ignore) or (),
        strict=strict,
        expect=",".join(expect) if expect else None,
        config=config,
        text=text,
        min_rating=min_rating,
        quiet=quiet,
    )
    shared.finish(result, json, verbose)
