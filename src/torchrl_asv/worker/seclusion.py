"""Keeps a test that nobody asked for from the network, other programs and the user's home."""

import multiprocessing.process
import os
import socket
import sys
from typing import Any

NETWORK, PROGRAMS, WORKERS, RAY = "a network", "other programs", "worker processes", "Ray"
LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
SENDS = ("socket.connect", "socket.sendto", "socket.bind")
STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork")


class Seclusion:
    def __init__(self) -> None:
        # What the running test was refused. It may have caught the error.
        self.need = ""
        # Until a test runs, libraries may ask other programs about the system as they are imported.
        self.test_is_running = False
        # The top modules that were looked for in vain.
        self.missing: set[str] = set()
        os.environ |= {"HOME": os.getcwd(), "HF_HUB_OFFLINE": "1"}
        for name in [name for name in os.environ if name.startswith("XDG_")]:
            del os.environ[name]
        sys.addaudithook(self._on_event)
        sys.meta_path.append(self)
        process: Any = multiprocessing.process.BaseProcess
        process.start = lambda _: self._refuse(WORKERS)

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        """As the last finder of modules, it only takes note."""
        if "." not in name:
            self.missing.add(name)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in LOOKUPS or (event in SENDS and arguments[0].family != socket.AF_UNIX):
            self._refuse(NETWORK)
        elif event in STARTS and self.test_is_running:
            self._refuse(RAY if "ray" in sys.modules else PROGRAMS)

    def _refuse(self, need: str) -> None:
        self.need = self.need or need
        raise PermissionError(f"it needs {need}")
