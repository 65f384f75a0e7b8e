"""The socket, and the server on it."""

import ipaddress
import logging
import socket
from contextlib import ExitStack

import uvicorn

from pyqa.errors import PyqaError
from pyqa.server.app import make_app
from pyqa.server.workers import Plan, Worker

log = logging.getLogger("pyqa")

TOKEN_VARIABLE = "PYQA_TOKEN"
_LONG_WORK_NICENESS = 5


def listen(host: str, port: int, token: str | None) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not token and not ipaddress.ip_address(address[0]).is_loopback:
            raise PyqaError(f"listening on {host} needs a bearer token; set {TOKEN_VARIABLE}")
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise PyqaError(f"cannot listen on {host} port {port}: {cause}") from None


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
