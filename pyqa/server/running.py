"""Starting the workers and the server, and stopping them."""

import logging
import socket
from contextlib import ExitStack

import uvicorn

from pyqa.server.app import make_app
from pyqa.server.listening import BoundedProtocol
from pyqa.server.workers import Plan, Worker

log = logging.getLogger("pyqa")

_LONG_WORK_NICENESS, _MOST_CONNECTIONS = 5, 2048


def serve(plan: Plan, listener: socket.socket, token: str | None, most_bytes: int) -> None:
    """Until a signal comes, and the requests that were accepted by then are answered."""
    with ExitStack() as stack:
        plans = [*[plan] * plan.sharers, plan._replace(niceness=_LONG_WORK_NICENESS)]
        workers = list(map(Worker, plans))
        for worker in workers:
            stack.callback(worker.stop)
        # An access log would hold any text that a client puts in a URL.
        config = uvicorn.Config(
            make_app(workers, token, most_bytes),
            http=BoundedProtocol,
            limit_concurrency=_MOST_CONNECTIONS,
            access_log=False,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
        )
        name, *_ = [worker.model_name() for worker in workers]
        host, port = listener.getsockname()[:2]
        log.info("Serving %s at http://%s:%d", name, f"[{host}]" if ":" in host else host, port)
        uvicorn.Server(config).run([listener])
