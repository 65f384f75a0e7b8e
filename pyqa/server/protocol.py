"""What a connection may do before it has made a request."""

from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MOST_HEAD_BYTES = 1 << 16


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
