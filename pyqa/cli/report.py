from pathlib import Path
from typing import Annotated

from typer import Option

import pyqa
from pyqa.cli import options
from pyqa.cli.terminal import print_message
from pyqa.io.outputs import check_output
from pyqa.store.names import model_files


def report(
    file: options.DataFile,
    model: options.Model = None,
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    example: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Draw heat maps of this question. Repeat it for more."),
    ] = None,
    errors: Annotated[
        int, Option(min=0, metavar="N", help="How many of the worst errors to show.")
    ] = 20,
    threshold: options.Threshold = None,
    skip_invalid: options.SkipInvalid = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Write one HTML page that shows where and why a model fails."""
    check_output(out, inputs=[file, *model_files(model or None)])
    pyqa.report(
        file,
        model or None,
        threshold=threshold,
        skip_invalid=skip_invalid,
        device=device,
        threads=threads,
    ).save(out, examples=example or None, errors=errors)
    print_message(f"Wrote {out}")
