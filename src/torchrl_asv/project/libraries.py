"""The real libraries, for listing cases whose names or existence depend on them."""

import contextlib
import copy
import functools
import sys
from collections.abc import Callable
from typing import Protocol

from ..builds import testing
from ..builds.builder import Builder
from ..builds.cache import Cache
from ..git import revisions
from ..git.repository import WORKTREE
from ..suite.discovery import Python
from ..support.errors import Error
from . import eras
from .environment import Environment


class Context(Protocol):
    """Where cases run, and the variables that they get."""

    @property
    def environment(self) -> Environment: ...

    @property
    def variables(self) -> dict[str, str]: ...


class RealLibraries:
    """Its progress goes to standard error, since a command's answer may be JSON."""

    def __init__(self, context: Callable[[], Context], head: str | None) -> None:
        """TorchRL is that of `head`, which may be `BASE..HEAD`, or else the first branch's."""
        self._context = functools.cache(context)
        self._head = head

    def installed(self) -> Python:
        environment = self._context().environment
        with contextlib.redirect_stdout(sys.stderr):
            environment.install()
        runtime = environment.runtime
        return Python(runtime.python, runtime.environ() | self._context().variables)

    def built(self) -> Python:
        project = self._context().environment.project
        # It only adds, and so needs no lock: `list` and `publish` wait for no other command.
        cache = Cache(project.cache.root, project.cache.limit, shared=True)
        repository = copy.copy(project.repository)  # WORKTREE ties it to the scratch folder
        name = revisions.head_of(self._head) if self._head else project.branches[0]
        if name == WORKTREE and not repository.has_work_tree:
            name = project.branches[0]
        with contextlib.redirect_stdout(sys.stderr), cache.scratch() as scratch:
            commit = revisions.one(repository, name, scratch)
            environment = eras.for_one(self._context().environment, commit)
            environment.install()
            runtime = environment.runtime
            build = Builder(runtime, cache, project.tensordict).build(commit)
            environ = runtime.environ() | self._context().variables | build.variables()
            with contextlib.suppress(Error):  # only a module that imports pytest will miss it
                environ["PYTHONPATH"] = str(testing.packages_for(runtime, cache))
        return Python(runtime.python, environ)
