"""Starting the workers and the server, and stopping them."""

import asyncio
import gc
import logging
import socket
from contextlib import ExitStack

import uvicorn
import uvloop

from pyqa.server.app import make_app
from pyqa.server.protocol import BoundedProtocol
from pyqa.server.worker_process import Plan
from pyqa.server.workers import Worker

log = logging.getLogger("pyqa")

_MOST_CONNECTIONS = 2048


def serve(plan: Plan, listener: socket.socket, token: str | None, most_bytes: int) -> None:
    """Until a signal comes, and the requests that were accepted by then are answered."""
    uvloop.run(_serve(plan, listener, token, most_bytes))


async def _serve(plan: Plan, listener: socket.socket, token: str | None, most_bytes: int) -> None:
    workers = list(map(Worker, [*[plan] * plan.sharers, plan._replace(is_long=True)]))
    with ExitStack() as stack:
        for worker in workers:
            stack.callback(worker.stop)
        model, *_ = await asyncio.gather(*(worker.start() for worker in workers))
        # An access log would hold any text that a client puts in a URL.
        config = uvicorn.Config(
            make_app(workers, model.parameters, token, most_bytes),
            http=BoundedProtocol,
            limit_concurrency=_MOST_CONNECTIONS,
            access_log=False,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
        )
        gc.freeze()
        host, port = listener.getsockname()[:2]
        host = f"[{host}]" if ":" in host else host
        log.info("Serving %s at http://%s:%d", model.name, host, port)
        await uvicorn.Server(config).serve([listener])
