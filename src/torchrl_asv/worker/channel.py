"""JSON messages and file descriptors over a Unix socket."""

import contextlib
import json
import socket
from collections.abc import Iterator
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import Any


class Channel(Connection):
    def post(self, **message: Any) -> None:
        self.send_bytes(json.dumps(message).encode())

    def take(self) -> dict[str, Any]:
        return json.loads(self.recv_bytes())

    def hang_up(self) -> None:
        """The other end reads no more from us, and we can still read from it."""
        with socket.fromfd(self.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as copy:
            copy.shutdown(socket.SHUT_WR)

    def post_descriptor(self, descriptor: int) -> None:
        with _peer_may_be_dead():
            reduction.send_handle(self, descriptor, None)

    def take_descriptor(self) -> int:
        with _peer_may_be_dead():
            return reduction.recv_handle(self)


@contextlib.contextmanager
def _peer_may_be_dead() -> Iterator[None]:
    """On macOS, a descriptor that nobody acknowledges is a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError(error) from None
