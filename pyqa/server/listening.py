"""The socket."""

import ipaddress
import socket

from pyqa.errors import PyqaError

TOKEN_VARIABLE = "PYQA_TOKEN"
_SECONDS_UNREAD = 30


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
