from pathlib import Path
from typing import Annotated

import typer

import recaudit
from recaudit.cli import shared

EXAMPLE = "recaudit evaluate datasets/shop my-model.parquet --model ease-text"


def command(
    path: shared.Source,
    rankings: Annotated[
        list[Path] | None, typer.Argument(help="CSV or Parquet with user, item and rank or score; or a TREC run.")
    ] = None,
    model: Annotated[list[str] | None, typer.Option(metavar="A,B", help="The baselines to compare with.")] = None,
    claims: shared.Claims = None,
    mask: shared.Masking = "train",
    metric: shared.Metric = "recall@10",
    ids: Annotated[
        str | None, typer.Option(metavar="names|numbers", help="What the lists hold, where both would fit.")
    ] = None,
    bundle: shared.BundleName = None,
    seed: shared.SplitSeed = 0,
    config: shared.Config = None,
    text: shared.TextFiles = None,
    json: shared.Json = False,
    verbose: shared.Verbose = False,
    quiet: shared.Quiet = False,
) -> None:
    """Score your own top-k lists against the baselines."""
    result = recaudit.evaluate(
        shared.release(path, config, text, quiet),
        rankings,
        model=shared.words(model),
        claims=claims,
        mask=mask,
        metric=metric,
        ids=ids,
        bundle=bundle,
        seed=seed,
        quiet=quiet,
    )
    shared.show(result, json, verbose)
