"""What every request passes first: the host, the token, and the size of its body."""

import asyncio
import hmac
import re
import time
from collections.abc import Collection

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pyqa.server.metrics import Metrics
from pyqa.server.refusals import overloaded, refusal

_LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_SMALL_BODY_BYTES, _FULL_BODIES = 1 << 16, 8
_SECONDS_FOR_A_BODY = 60


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        token: str | None,
        most_bytes: int,
        routes: Collection[str],
        metrics: Metrics,
    ) -> None:
        self._app, self._most_bytes, self._routes, self._metrics = app, most_bytes, routes, metrics
        self._token = token and token.encode()
        self._large_bytes = 0  # the total size of the large bodies now in memory

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if refused := self._check_head(scope) or await self._pass_on(scope, receive, noting):
                await refused(scope, receive, noting)
        except asyncio.CancelledError:  # after a second Ctrl-C
            if not status:
                await refusal(503, "the server was stopped")(scope, receive, noting)
        except Exception:  # Its handler has logged it, without the text that it may quote.
            status = 500
        route = scope["path"] if scope["path"] in self._routes else "other"
        self._metrics.requests.labels(route, status).inc()
        self._metrics.seconds.labels(route).observe(time.perf_counter() - started)

    def _check_head(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        if not self._token:
            # Stops DNS rebinding, in which another site points its own name at this address.
            if not _LOOPBACK_HOST.fullmatch(headers.get(b"host", b"localhost")):
                return refusal(403, "without a token, this server answers only as localhost")
            if not _LOOPBACK_HOST.fullmatch(
                headers.get(b"origin", b"localhost").rpartition(b"//")[2]
            ):
                return refusal(403, "without a token, this server answers no other site's page")
        elif scope["method"] not in ("GET", "HEAD") or scope["path"].startswith("/metrics"):
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._token):
                return refusal(401, "send the server's token as 'Authorization: Bearer TOKEN'")
        return (
            self._too_large() if int(headers.get(b"content-length", 0)) > self._most_bytes else None
        )

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> Response | None:
        body, counted = bytearray(), 0
        message: Message = {"more_body": True}
        try:
            try:
                async with asyncio.timeout(_SECONDS_FOR_A_BODY):
                    while message.get("more_body"):
                        body += (message := await receive()).get("body", b"")
                        if len(body) > self._most_bytes:
                            return self._too_large()
                        if len(body) > _SMALL_BODY_BYTES:
                            self._large_bytes += len(body) - counted
                            counted = len(body)
                            if self._large_bytes > _FULL_BODIES * self._most_bytes:
                                return overloaded()
            except TimeoutError:
                return refusal(408, f"the body took over {_SECONDS_FOR_A_BODY} seconds to arrive")
            if message["type"] == "http.disconnect":
                return refusal(499, "the client left")
            scope["body"] = bytes(body)
            whole = [{**message, "body": scope["body"]}]

            async def replay() -> Message:
                return whole.pop() if whole else await receive()

            # Treat every body as JSON, since `curl -d` labels it as a form.
            headers = [pair for pair in scope["headers"] if pair[0] != b"content-type"]
            scope["headers"] = [*headers, (b"content-type", b"application/json")]
            await self._app(scope, replay, send)
            return None
        finally:
            self._large_bytes -= counted

    def _too_large(self) -> Response:
        return refusal(413, f"the body is larger than the limit of {self._most_bytes:,} bytes")
