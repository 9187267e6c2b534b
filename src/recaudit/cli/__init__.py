"""The command line: a thin file per command. Exit status 0 is done, 1 a failed check or a cut-off run, 2 could not
run.
"""

import os
import sys
import traceback
from typing import Annotated, NoReturn

import typer

import recaudit
from recaudit.cli import audit, baseline, budget, check, demo, evaluate, recommend, render, repair, split, study, train
from recaudit.errors import RecauditError

_COMMANDS = (audit, demo, check, repair, split, baseline, evaluate, recommend, train, budget, study, render)
_LIST_OPTIONS = ("--liked", "--logs", "--rankings")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"recaudit {recaudit.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Audit an offline recommender benchmark.

    Do the files agree? Were the runs long enough? Does a simple model already win?
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        epilog="Start with: recaudit demo, or recaudit audit PATH",
    )
    for module in _COMMANDS:
        app.command(module.__name__.rpartition(".")[2], epilog=f"\b\nExample:\n  {module.EXAMPLE}")(module.command)
    return app


def spread_lists(arguments: list[str]) -> list[str]:
    """Read `--logs a b` as `--logs a --logs b`, so that shell patterns work."""
    spread: list[str] = []
    option = None
    for argument in arguments:
        if argument.startswith("-") and spread[-1:] != [option]:
            option = argument if argument in _LIST_OPTIONS else None
        elif option is not None and spread[-1] != option:
            spread.append(option)
        spread.append(argument)
    return spread


def _fail(message: str) -> NoReturn:
    from recaudit.progress import printable

    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(2)


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        build_app()(spread_lists(sys.argv[1:] if arguments is None else arguments), prog_name="recaudit")
    except RecauditError as error:
        _fail(str(error))
    except OSError as error:
        _fail(
            ": ".join(
                str(part) for part in (error.filename and os.fsdecode(error.filename), error.strerror or error) if part
            )
        )
    except MemoryError:
        _fail("out of memory")
    except Exception:  # Python's own status for this is 1, which a CI job would take for a failed check
        traceback.print_exc()
        _fail("this is a fault in recaudit; please report it with the lines above")
