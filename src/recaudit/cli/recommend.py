from pathlib import Path
from typing import Annotated

import typer

import recaudit
from recaudit.cli import shared

EXAMPLE = 'recaudit recommend ease.npz --liked Radiohead "Pink Floyd"'


def command(
    model: Annotated[Path, typer.Argument(help="A file that baseline --save wrote.")],
    liked: Annotated[list[str] | None, typer.Option(metavar="KEY…", help="Liked items, by id or title.")] = None,
    user: Annotated[str | None, typer.Option(metavar="KEY", help="Use this user's training items.")] = None,
    k: Annotated[int, typer.Option("--k", "-k", metavar="N", help="How many items to list.")] = 10,
    json: shared.Json = False,
) -> None:
    """List items for a user or some likes, with the reasons."""
    shared.show(recaudit.recommend(model, liked=liked or (), user=user, k=k), json)
