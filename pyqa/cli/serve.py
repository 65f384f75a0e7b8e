import os
from typing import Annotated

from typer import Option

import pyqa
from pyqa.cli import options
from pyqa.errors import needing_extra


def serve(
    model: options.Model = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token in PYQA_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    workers: Annotated[
        int, Option(min=1, max=256, metavar="N", help="Batches of short requests in hand at once.")
    ] = 2,
    max_body_mb: Annotated[
        int, Option(min=1, metavar="N", help="Refuse requests of more megabytes.")
    ] = 8,
    threshold: options.Threshold = None,
    device: options.Device = None,
    threads: options.Threads = None,
    precision: options.Precision = None,
) -> None:
    """Answer over HTTP, and show a page to try it on."""
    with needing_extra("serve", "pyqa serve"):
        from pyqa.server import running

    token = os.environ.get(running.TOKEN_VARIABLE, "").strip() or None
    with running.listen(host, port, token) as listener:
        reader = pyqa.load(
            model or None, device=device, precision=precision, threshold=threshold, threads=threads
        )
        running.serve(reader, listener, token, workers, max_body_mb << 20)
