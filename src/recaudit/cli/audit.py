from pathlib import Path
from typing import Annotated

import typer

import recaudit
from recaudit.cli import protocol_flags, shared

EXAMPLE = "recaudit audit . --claims table.tex"


def command(
    path: shared.Source,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Takes report.html, review.md, tables and any repaired copy.")
    ] = Path("recaudit-report"),
    logs: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH…", help="Training logs or their folders.  [default: those in PATH]"),
    ] = None,
    epoch_cap: shared.EpochCap = None,
    patience: shared.Patience = None,
    models: shared.Models = None,
    seeds: shared.Seeds = None,
    epochs: shared.Epochs = None,
    extend_to: shared.ExtendTo = None,
    preset: shared.Preset = None,
    plan: shared.PlanFile = None,
    rankings: Annotated[
        list[Path] | None, typer.Option(metavar="FILE…", help="Your own top-k lists, to test against the baselines.")
    ] = None,
    claims: protocol_flags.Claims = None,
    bundle: Annotated[
        str | None, typer.Option(metavar="NAME", help="Fit models on this data set only, where there are several.")
    ] = None,
    text_study: Annotated[
        bool, typer.Option("--text-study", help="Run the text study on a large catalogue too.")
    ] = False,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Every baseline, exact fits, and the text study.")
    ] = False,
    must_win: protocol_flags.MustWin = False,
    protocol: protocol_flags.ProtocolName = None,
    negatives: protocol_flags.Negatives = None,
    mask: protocol_flags.Masking = None,
    warm_only: protocol_flags.WarmOnly = False,
    refit: protocol_flags.Refit = False,
    metric: protocol_flags.Metric = None,
    seed: Annotated[int | None, typer.Option(metavar="S", help="Seed for splitting or carving.  [default: 0]")] = None,
    ignore: shared.Ignore = None,
    strict: shared.Strict = False,
    expect: shared.Expect = None,
    jobs: shared.Jobs = None,
    device: shared.Device = "cpu",
    ray: shared.Ray = None,
    config: shared.Config = None,
    text: shared.TextFiles = None,
    min_rating: shared.MinRating = None,
    json: shared.Json = False,
    verbose: shared.Verbose = False,
    quiet: shared.Quiet = False,
) -> None:
    """Check, repair, run the baselines and write a report."""
    result = recaudit.audit(
        path,
        out=out,
        logs=logs or (),
        epoch_cap=epoch_cap,
        patience=patience,
        models=shared.words(models),
        seeds=shared.whole_numbers(seeds),
        epochs=epochs,
        extend_to=extend_to,
        preset=preset,
        plan=plan,
        rankings=rankings or None,
        claims=claims,
        bundle=bundle,
        text_study=text_study,
        thorough=thorough,
        must_win=must_win,
        protocol=protocol,
        negatives=negatives,
        mask=mask,
        warm_only=warm_only,
        refit=refit,
        metric=metric,
        seed=seed,
        ignore=shared.words(ignore) or (),
        strict=strict,
        expect=",".join(expect) if expect else None,
        jobs=jobs,
        device=device,
        ray=ray,
        config=config,
        text=text,
        min_rating=min_rating,
        quiet=quiet,
    )
    shared.finish(result, json, verbose)
