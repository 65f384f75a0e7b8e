"""Objects sent between the server and a worker of its own, over a pair of sockets.

An executor would pass them through threads, which wait for the busy event loop while workers idle.
"""

import asyncio
import pickle
import socket
from typing import Any, NamedTuple, Self

_LENGTH_BYTES = 8

CLOSED = EOFError, OSError


class Channel(NamedTuple):
    incoming: asyncio.StreamReader
    outgoing: asyncio.StreamWriter

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=end))

    def send(self, value: object) -> None:
        data = pickle.dumps(value)
        self.outgoing.write(len(data).to_bytes(_LENGTH_BYTES) + data)

    async def receive(self) -> Any:
        """Raises one of CLOSED if the other process has gone."""
        length = int.from_bytes(await self.incoming.readexactly(_LENGTH_BYTES))
        return pickle.loads(await self.incoming.readexactly(length))
