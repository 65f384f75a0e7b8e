"""The `pyqa` command. Its modules import torch and NumPy only once they need them."""

import atexit
import gc
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

import pyqa
from pyqa.cli import ask, check, evaluate, predict, report, serve, terminal, train, tune
from pyqa.errors import PyqaError

INTERRUPTED = 130  # The status that shells, and typer, give to Ctrl-C.
_OBJECTS_PER_COLLECTION = 50_000

app = typer.Typer(
    help="Fast extractive question answering.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    ask.ask,
    train.train,
    predict.predict,
    evaluate.evaluate,
    check.check,
    report.report,
    tune.tune,
    serve.serve,
):
    app.command()(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        terminal.print_result(f"pyqa {pyqa.__version__}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. Typer reports bad usage, and ends quietly on a closed pipe."""
    # Collect garbage less often: frequent collections slow the import of PyTorch.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(_skip_the_last_collection)
    # Turn SIGTERM into a normal exit, so that a half-written output file is removed.
    usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with terminal.showing_logs():
            app(arguments, prog_name="pyqa")
    except PyqaError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            terminal.print_message("interrupted")
        raise
    finally:
        signal.signal(signal.SIGTERM, usual)


def _skip_the_last_collection() -> None:
    """Skips the garbage collection at exit, which takes a third of a second. With Triton loaded it
    is kept, since Triton reports objects that were not freed as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def _fail(message: str) -> NoReturn:
    terminal.print_message(f"error: {message}")
    sys.exit(1)
