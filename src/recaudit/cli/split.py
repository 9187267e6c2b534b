from typing import Annotated

import typer

import recaudit
from recaudit.cli import shared
from recaudit.errors import RefusedError

EXAMPLE = "recaudit split ratings.csv --out ratings-split --by time --core 5"


def command(
    path: shared.Source,
    out: shared.NewFolder,
    seed: Annotated[int, typer.Option(metavar="S", help="Seed for the split within each user.")] = 0,
    ratios: Annotated[str, typer.Option(metavar="A,B,C", help="Shares of train, valid and test.")] = "60,20,20",
    by: Annotated[
        str, typer.Option(metavar="user|time", help="At random within each user, or at two moments in time.")
    ] = "user",
    core: Annotated[int, typer.Option(metavar="K", help="Keep only users and items with at least K interactions.")] = 1,
    bundle: shared.BundleName = None,
    config: shared.Config = None,
    text: shared.TextFiles = None,
    json: shared.Json = False,
    quiet: shared.Quiet = False,
) -> None:
    """Split unsplit data into train, valid and test files."""
    try:
        shares = [float(share) for share in ratios.split(",")]
    except ValueError:
        raise RefusedError(f"--ratios takes three numbers such as 60,20,20, not {ratios!r}") from None
    release = shared.release(path, config, text, quiet)
    shared.show(
        recaudit.split(release, out=out, seed=seed, ratios=shares, by=by, core=core, bundle=bundle, quiet=quiet), json
    )
