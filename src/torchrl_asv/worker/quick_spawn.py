"""Spares the workers that a case's `setup` spawns their imports, which cost more than the case.

It is multiprocessing's own fork server, itself forked from the case before any of that has run.
So it holds the imports and nothing else, and it pauses and ends with the case's process group.
"""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from multiprocessing import forkserver, popen_forkserver, popen_spawn_posix, util
from typing import Any

# TorchRL's collectors set the first to quieten imports. gymnasium sets the others in any process.
HARMLESS = ("PYTHONWARNINGS", "SDL_AUDIODRIVER", "PYGAME_HIDE_SUPPORT_PROMPT")


class WorkerForkServer:
    def __init__(self, share_imports: bool) -> None:
        """Without `share_imports`, nothing starts until the first worker, which imports for all."""
        self._servers: dict[frozenset[tuple[str, str]], forkserver.ForkServer] = {}
        if share_imports:
            self._servers[_variables()] = forkserver._forkserver
            forkserver.set_forkserver_preload([])
            with _replaced(util, "spawnv_passfds", _fork_instead):
                forkserver.ensure_running()

    def serving(self) -> contextlib.AbstractContextManager[None]:
        """Outside this block workers really spawn, so a case that times their start sees it all."""
        return _replaced(popen_spawn_posix, "Popen", self._start)

    def _start(self, process: Any) -> Any:
        """A variable that `setup` has set may matter to an import, so a new server imports anew."""
        if (variables := _variables()) not in self._servers:
            self._servers[variables] = forkserver.ForkServer()
            self._servers[variables].set_forkserver_preload(["torchrl"])
        connect = self._servers[variables].connect_to_new_process
        with _replaced(forkserver, "connect_to_new_process", connect):
            return popen_forkserver.Popen(process)


def _variables() -> frozenset[tuple[str, str]]:
    return frozenset(item for item in os.environ.items() if item[0] not in HARMLESS)


def _fork_instead(python: str, arguments: Sequence[str], descriptors: Sequence[int]) -> int:
    """In place of running `python -c CODE`."""
    if child := os.fork():
        return child
    try:
        vars(forkserver._forkserver)["_lock"] = threading.Lock()  # our parent holds the old one
        exec(arguments[-1], {})
    finally:
        os._exit(1)


@contextlib.contextmanager
def _replaced(module: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, original)
