"""What a case leaves behind when it is torn down and its objects are gone."""

import gc
import sys
import time
from collections import Counter
from collections.abc import Callable

from . import leftovers, tensors
from .handles import Handles
from .protocol import Costs, Measure

# Threads and workers that were told to end get this long.
GRACE_SECONDS, GRACE_STEPS = 0.2, 20
# With threads or workers, up to so many handles may be on their way through a queue.
IN_FLIGHT = 16
FURTHER_LIVES = 2


class Lifetime:
    """It is made before `setup`."""

    def __init__(self, instance: object, closely: bool) -> None:
        """`closely` takes further lives, and names lines."""
        self._attributes = getattr(instance, "__dict__", {})
        self._at_birth = dict(self._attributes)
        self._closely = closely
        self._handles = Handles(with_lines=closely)
        self._lengths = leftovers.lengths(of_instances=False)
        self._before_setup = self._handles.count()
        self._after_setup = self._before_setup
        self._grown = Counter[str]()

    def after_setup(self) -> None:
        self._after_setup = self._handles.count()

    def before_teardown(self, concurrent: bool) -> None:
        if (rise := self._rise(self._after_setup)).total() > (IN_FLIGHT if concurrent else 0):
            gc.collect()
            rise = self._rise(self._after_setup)
            self._grown = rise if rise.total() > (IN_FLIGHT if concurrent else 0) else Counter()

    def after_teardown(self, live_again: Callable[[], None]) -> Costs:
        self._let_go()
        for _ in range(GRACE_STEPS):
            if not any(map(_may_yet_end, left := self._rise(self._before_setup))):
                break
            time.sleep(GRACE_SECONDS / GRACE_STEPS)
        left = max(left, self._grown, key=Counter.total)
        objects = gc.get_objects()  # without the imports, which are frozen
        ours = [each for each in objects if _is_torchrls(each)]
        kept = tensors.bytes_among(objects) + sum(map(sys.getsizeof, tensors.reachable(ours)))
        found = Costs({Measure.HANDLES: left.total(), Measure.KEPT: kept})
        found.signs["handles"] = dict(left)
        found.signs["survivors"] = dict(Counter(type(each).__qualname__ for each in ours))
        del objects, ours
        found.signs["holders"] = dict(leftovers.lengths(of_instances=False) - self._lengths)
        if self._closely:
            growth = min(self._growth_in(live_again) for _ in range(FURTHER_LIVES))
            found.values[Measure.KEPT] = max(kept, growth)
        return found

    def _growth_in(self, live_again: Callable[[], None]) -> int:
        """Whatever it consists of. What is done once in a process has been done."""
        before = leftovers.held()
        live_again()
        self._let_go()
        return leftovers.held() - before

    def _let_go(self) -> None:
        self._attributes.clear()
        self._attributes.update(self._at_birth)
        gc.collect()
        gc.collect()  # for what finalizers have released

    def _rise(self, before: Counter[str]) -> Counter[str]:
        """Of each kind. Its line may have become known meanwhile."""
        now, rises = self._handles.count(), Counter[str]()
        for kind in set(map(_kind, now)):
            names = [name for name in now if _kind(name) == kind]
            old = sum(number for name, number in before.items() if _kind(name) == kind)
            likeliest = max(names, key=lambda name: now[name] - before[name])
            rises[likeliest] = sum(now[name] for name in names) - old
        return +rises


def _kind(name: str) -> str:
    return name.partition(",")[0]


def _may_yet_end(name: str) -> bool:
    return _kind(name) in ("threads", "processes")


def _is_torchrls(each: object) -> bool:
    """An instance, or one of a subclass."""
    modules = (vars(kind).get("__module__") for kind in type(each).__mro__)
    return not isinstance(each, type) and any(str(m).startswith("torchrl.") for m in modules)
