"""The protocol's messages, as JSON, and file descriptors over a Unix socket."""

import json
import socket
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from . import protocol
from .protocol import Message, Reply

T = TypeVar("T")
# The key under which an object holds the name of its class.
CLASS = "\0"


def encode(message: object) -> bytes:
    return json.dumps(message, default=lambda o: {CLASS: type(o).__name__, **vars(o)}).encode()


def decode(text: bytes) -> object:
    def typed(fields: dict[str, Any]) -> object:
        return getattr(protocol, fields.pop(CLASS))(**fields) if CLASS in fields else fields

    return json.loads(text, object_hook=typed)


class Channel(Connection):
    def post(self, message: object) -> None:
        self.send_bytes(encode(message))

    def answer(self, request: Message[Reply], reply: Reply) -> None:
        """The request is there for the type checker."""
        self.post(reply)

    def take(self) -> object:
        return decode(self.recv_bytes())

    def expect(self, kind: type[T]) -> T:
        message = self.take()
        assert isinstance(message, kind), message
        return message

    def hang_up(self) -> None:
        """The other end reads no more from us, and we can still read from it."""
        with self._socket() as copy:
            copy.shutdown(socket.SHUT_WR)

    def post_descriptors(self, channel: int, output: int) -> None:
        with self._socket() as copy:
            socket.send_fds(copy, [b"."], [channel, output])

    def take_descriptors(self) -> list[int]:
        with self._socket() as copy:
            _, descriptors, _, _ = socket.recv_fds(copy, 1, 2)
        if not descriptors:
            raise EOFError
        return descriptors

    def _socket(self) -> socket.socket:
        return socket.fromfd(self.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)
