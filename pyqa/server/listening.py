"""The socket, and what a connection may do before it has made a request."""

import ipaddress
import socket
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from pyqa.errors import PyqaError

TOKEN_VARIABLE = "PYQA_TOKEN"
_MOST_HEAD_BYTES, _SECONDS_UNREAD = 1 << 16, 30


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


class BoundedProtocol(HttpToolsProtocol):
    """httptools would keep a head of any size."""

    _head_bytes: int | None = None  # None between heads

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: Any) -> None:
        if self._head_bytes is not None:
            if self._head_bytes > _MOST_HEAD_BYTES:
                return self.send_400_response("the request's headers are too large")
            self._head_bytes += len(data)
        super().data_received(data)
