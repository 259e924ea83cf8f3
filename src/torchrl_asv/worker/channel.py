"""JSON messages and file descriptors over a Unix socket."""

import json
import socket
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
        reduction.send_handle(self, descriptor, None)

    def take_descriptor(self) -> int:
        return reduction.recv_handle(self)
