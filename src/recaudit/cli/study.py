from pathlib import Path
from typing import Annotated

import typer

import recaudit
from recaudit.cli import shared
from recaudit.cli.train import TrainingMask

EXAMPLE = "recaudit study datasets/last-fm --out study --models kgin,kgcl,lightgcn --grid layers=2,3"


def command(
    path: Annotated[str, typer.Argument(metavar="PATH|study.toml", help="A release, or a study file that names one.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The study's folder; repeat the command to continue.")],
    plan: shared.PlanFile = None,
    models: shared.Models = None,
    seeds: shared.Seeds = None,
    epochs: shared.Epochs = None,
    extend_to: shared.ExtendTo = None,
    preset: shared.Preset = None,
    grid: Annotated[
        list[str] | None,
        typer.Option("--grid", "--set", metavar="NAME=A,B", help="Values of a setting, to choose from on validation."),
    ] = None,
    graphs: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Bundles whose graphs to use.  [default: all]")
    ] = None,
    variants: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Some of shipped, repaired and control.  [default: all]")
    ] = None,
    baselines: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Closed-form references.  [default: popularity,ease,ease-text]"),
    ] = None,
    numbering: Annotated[str | None, typer.Option(metavar="HOW", help="The repaired numbering, as for repair.")] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="The metric to report.  [default: recall@10]")
    ] = None,
    mask: TrainingMask = None,
    jobs: shared.Jobs = None,
    threads: Annotated[int, typer.Option(metavar="N", help="CPU threads per run.")] = 1,
    device: shared.Device = "cpu",
    ray: shared.Ray = None,
    gpus: Annotated[
        float | None, typer.Option(metavar="X", help="GPUs that a run requests on Ray; needs --device cuda.")
    ] = None,
    memory: Annotated[float | None, typer.Option(metavar="GIB", help="Memory that a run requests.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and the time estimate only.")] = False,
    config: shared.Config = None,
    text: shared.TextFiles = None,
    min_rating: shared.MinRating = None,
    json: shared.Json = False,
    verbose: shared.Verbose = False,
    quiet: shared.Quiet = False,
) -> None:
    """Rerun methods on shipped, repaired and shuffled graphs."""
    result = recaudit.study(
        path,
        out=out,
        plan=plan,
        models=shared.words(models),
        seeds=shared.whole_numbers(seeds),
        epochs=epochs,
        extend_to=extend_to,
        preset=preset,
        grid={name: shared.words(values) for name, values in shared.assignments(grid).items()},
        graphs=shared.words(graphs),
        variants=shared.words(variants),
        baselines=shared.words(baselines),
        numbering=numbering,
        metric=metric,
        mask=mask,
        jobs=jobs,
        threads=threads,
        device=device,
        ray=ray,
        gpus=gpus,
        memory=memory,
        dry_run=dry_run,
        config=config,
        text=text,
        min_rating=min_rating,
        quiet=quiet,
    )
    shared.show(result, json, verbose)
