"""What a kind of case does in its process."""

import abc
import importlib
import os
from collections.abc import Callable

from .. import probes, ptracer
from ..protocol import Costs, Digest, Open, Ready, Slice, Summarize, Summary, Traced, Wait


class Workload(abc.ABC):
    """The methods that follow `host` are called from within it, one for each request."""

    def __init__(self, request: Open) -> None:
        self.request = request
        # What `host` has found out after `serve`.
        self.at_end = Costs()
        # What `value` has found beside its number.
        self.unit = ""
        os.chdir(request.folder)
        if request.cpus:
            os.sched_setaffinity(0, request.cpus)
        if request.profiled:
            ptracer.allow(request.driver)
        if request.probes:
            importlib.import_module(probes.MODULE).attach(request.probes)

    def make_cache(self) -> None:
        raise TypeError("this kind of case has no setup_cache")

    @abc.abstractmethod
    def host(self, serve: Callable[[Ready], None]) -> None:
        """Set up, call `serve` once, and tear down.

        It is no context manager, since a test reaches its timed call deep within pytest.
        """

    @abc.abstractmethod
    def value(self) -> float: ...

    @abc.abstractmethod
    def costs(self) -> Costs: ...

    @abc.abstractmethod
    def count(self, calls: int) -> None: ...

    @abc.abstractmethod
    def summarize(self, request: Summarize) -> Summary: ...

    @abc.abstractmethod
    def sample(self, calls: int) -> None: ...

    @abc.abstractmethod
    def trace(self, calls: int) -> Traced: ...

    # The rest is asked only of a case whose `Ready` has a timing.

    def time(self, calls: int) -> Slice:
        raise TypeError("this kind of case is not timed in a loop")

    def count_work(self, calls: int) -> dict[str, int]:
        return {}

    def find_waits(self) -> list[Wait] | None:
        return None

    def look(self, calls: int) -> Costs:
        return Costs()

    def results(self) -> dict[str, Digest]:
        return {}

    def check_repeatable(self) -> None:
        return


def is_older_than(commit: str) -> bool:
    """Whether this Build is of another commit than the case, and so may lack what it uses."""
    return commit != os.environ["ASV_COMMIT"]
