"""Limits on connections that have not yet sent a whole request."""

import asyncio
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MOST_HEAD_BYTES = 1 << 16
_SECONDS_FOR_A_HEAD = 20


class BoundedProtocol(HttpToolsProtocol):
    """Limits the size of a request's headers and the wait for them, which uvicorn does not."""

    # The connections that the server is waiting on, with the longest wait first.
    _awaited: ClassVar[dict["BoundedProtocol", None]] = {}
    _head_bytes: int | None = None  # None between heads
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # At the connection limit, make room by closing those that have been silent longest.
        while self._awaited and len(self.connections) >= (self.limit_concurrency or 0):
            oldest = next(iter(self._awaited))
            del self._awaited[oldest]
            self.connections.discard(oldest)
            oldest.transport.close()
        self._awaited[self] = None
        self._expect_a_head()

    def connection_lost(self, error: Exception | None) -> None:
        self._awaited.pop(self, None)
        self._forget_deadline()
        super().connection_lost(error)

    def data_received(self, data: Any) -> None:
        if self._head_bytes is not None:
            if self._head_bytes > _MOST_HEAD_BYTES:
                return self.send_400_response("the request's headers are too large")
            self._head_bytes += len(data)
        if self in self._awaited:
            self._awaited[self] = self._awaited.pop(self)
        super().data_received(data)
        if self.cycle and self.cycle.response_complete:  # uvicorn has just dropped its own timer.
            self._expect_a_head()

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._forget_deadline()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not (self.cycle and self.cycle.response_complete):
            self._awaited.pop(self, None)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not (self.pipeline or self.transport.is_closing()):
            self._awaited[self] = None
        super().on_response_complete()

    def _expect_a_head(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(
            _SECONDS_FOR_A_HEAD, self.transport.close
        )

    def _forget_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
