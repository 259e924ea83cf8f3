"""Keeps a test that nobody asked for from the network, other programs and others' files."""

import multiprocessing.process
import os
import socket
import sys
import tempfile
from typing import Any

NETWORK, PROGRAMS, WORKERS, RAY = "a network", "other programs", "worker processes", "Ray"
FILES = "to write outside a temporary folder"
LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.bind")
STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork")
# The events that change files, each with the places of their paths among its arguments.
WRITES = {
    **dict.fromkeys(("open", "os.mkdir", "os.remove", "os.rmdir", "os.truncate"), (0,)),
    **dict.fromkeys(("os.link", "os.symlink"), (1,)),
    "os.rename": (0, 1),
    "shutil.rmtree": (0,),
}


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
        # The tests' own tree is not among them: later runs read it too.
        folders = os.getcwd(), tempfile.gettempdir(), os.environ["TORCHINDUCTOR_CACHE_DIR"]
        self._writable = tuple(os.path.realpath(f) + os.sep for f in (*folders, "/dev", "/proc"))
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
        elif event in WRITES and not all(map(self._may_write, _written(event, arguments))):
            self._refuse(FILES)

    def _may_write(self, path: Any) -> bool:
        if isinstance(path, int):  # it is open already
            return True
        real = os.path.realpath(os.fsdecode(path)) + os.sep
        return real.startswith(self._writable) or f"{os.sep}__pycache__{os.sep}" in real

    def _refuse(self, need: str) -> None:
        self.need = self.need or need
        raise PermissionError(f"it needs {need}")


def _written(event: str, arguments: tuple[Any, ...]) -> list[Any]:
    only_reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    if only_reads or (event == "os.mkdir" and os.path.isdir(arguments[0])):
        return []
    return [arguments[place] for place in WRITES[event]]
