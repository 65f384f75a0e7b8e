"""Listening, serving and stopping."""

import gc
import ipaddress
import logging
import os
import resource
import socket
import sys

import uvicorn
import uvloop

from pyqa.errors import PyqaError
from pyqa.reader.reader import Reader
from pyqa.server.app import make_app
from pyqa.server.lanes import Lanes
from pyqa.server.metrics import Metrics
from pyqa.server.protocol import BoundedProtocol

log = logging.getLogger("pyqa")

TOKEN_VARIABLE = "PYQA_TOKEN"
_MOST_CONNECTIONS, _SPARE_FILES = 2048, 128
_SECONDS_UNREAD, _SECONDS_TO_STOP = 30, 0.3
_SECONDS_PER_TURN = 0.001  # A short GIL switch interval, so long requests delay others less.
_INTERRUPTED = 130


def listen(host: str, port: int, token: str | None) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not token and not ipaddress.ip_address(address[0]).is_loopback:
            raise PyqaError(f"listening on {host} needs a bearer token; set {TOKEN_VARIABLE}")
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise PyqaError(f"cannot listen on {host} port {port}: {cause}") from None

    if hasattr(socket, "TCP_USER_TIMEOUT"):  # A client that never reads would hold up a shutdown.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * _SECONDS_UNREAD)
    return listener


def serve(
    reader: Reader, listener: socket.socket, token: str | None, workers: int, most_bytes: int
) -> None:
    """Serves until a signal arrives, and then finishes the requests already accepted."""
    reader.answer("Who won?", "Ada won.")  # A model that cannot answer fails here.
    metrics = Metrics()
    lanes = Lanes(reader, workers, most_bytes, metrics)
    config = uvicorn.Config(
        make_app(lanes, metrics, token, most_bytes),
        http=BoundedProtocol,
        limit_concurrency=_most_connections(),
        access_log=False,  # It would hold any text that a client puts in a URL.
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
    )
    gc.freeze()
    sys.setswitchinterval(_SECONDS_PER_TURN)
    host, port = listener.getsockname()[:2]
    host = f"[{host}]" if ":" in host else host
    log.info("Serving %s at http://%s:%d", reader.scorer.name, host, port)
    try:
        uvloop.run(uvicorn.Server(config).serve([listener]))
    finally:
        if not lanes.stop(_SECONDS_TO_STOP):  # Python cannot shut down under a busy thread.
            log.info("interrupted")
            os._exit(_INTERRUPTED)


def _most_connections() -> int:
    """Returns the connection limit, after raising the limit on open files if it is too low. If that
    cannot go high enough, fewer connections are allowed."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * _MOST_CONNECTIONS
    if 0 <= allowed < wanted:
        allowed = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, most))
        return min(_MOST_CONNECTIONS, max(allowed // 2, allowed - _SPARE_FILES))
    return _MOST_CONNECTIONS
