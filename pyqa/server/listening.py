"""The socket, and the server on it."""

import gc
import ipaddress
import logging
import socket

import uvicorn

from pyqa.errors import PyqaError
from pyqa.inference.reader import Reader
from pyqa.server.app import make_app

log = logging.getLogger("pyqa")

TOKEN_VARIABLE = "PYQA_TOKEN"


def listen(host: str, port: int, token: str | None) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not token and not ipaddress.ip_address(address[0]).is_loopback:
            raise PyqaError(f"listening on {host} needs a bearer token; set {TOKEN_VARIABLE}")
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise PyqaError(f"cannot listen on {host} port {port}: {cause}") from None


def serve(reader: Reader, listener: socket.socket, token: str | None, most_bytes: int) -> None:
    """Until a signal comes, and the requests that were accepted by then are answered."""
    app = make_app(reader, token, most_bytes)
    reader.answer("Who won?", "Ada won.")  # The first call sets up much.
    gc.freeze()  # Otherwise each full collection walks all of PyTorch's objects.
    # An access log would hold any text that a client puts in a URL.
    config = uvicorn.Config(
        app, access_log=False, log_level="error", lifespan="off", ws="none", proxy_headers=False
    )
    host, port = listener.getsockname()[:2]
    log.info(
        "Serving %s at http://%s:%d", reader.scorer.name, f"[{host}]" if ":" in host else host, port
    )
    uvicorn.Server(config).run([listener])
