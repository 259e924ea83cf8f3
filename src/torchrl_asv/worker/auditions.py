"""Tries a file's tests on a probed Build, each in a fork, to see which statements they execute."""

import contextlib
import gc
import importlib
import os
import pickle
import random
import re
import select
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any

from . import probes, reruns
from .function_clock import FunctionClock
from .protocol import Audition, Lack, Stay, TryTests
from .seclusion import Seclusion

# Of one test function's parameters, so many are tried. Each further one counts as so many places.
MOST_ITEMS, PLACES_FOR_ITEM = 12, 2
# A test function is given up when so many of its parameters have entered no function of interest.
MISSES = 2
# A statement needs no more tests than these.
ENOUGH_TESTS = 3
CLOCKS = ("time", "monotonic", "perf_counter", "sleep")
ABSENT_MODULE = re.compile(r"(?:No module named|could not import) '(\w+)")


def try_tests(request: TryTests) -> list[Audition]:
    os.chdir(request.folder)
    return _Stage(request).run()


class _Stage:
    def __init__(self, request: TryTests) -> None:
        self._request = request
        self._seclusion = Seclusion()
        self._tried: list[Audition] = []
        self._entries = importlib.import_module(probes.MODULE).entries

    def run(self) -> list[Audition]:
        request = self._request
        result = reruns.with_collected(request.root, request.file, request.tests, self._try_all)
        if not self._tried and (result.skipped or result.failure):
            lack = self._lack_in(result)
            self._tried = [Audition(test, lack=lack) for test in request.tests]
        return self._tried

    def _try_all(self, items: Sequence[Any]) -> None:
        self._clock = FunctionClock(self._request.functions)
        self._untouched = self._patchable()
        self._seclusion.need = ""
        until = perf_counter() + self._request.seconds
        misses, runners = Counter[str](), defaultdict[int, set[str]](set)
        for test, item in self._in_order(items):
            if perf_counter() > until:
                return
            if misses[test] >= MISSES:
                continue
            self._tried.append(tried := self._in_fork(item))
            misses[test] += not tried.stays
            for probe in (probe for stay in tried.stays.values() for probe in stay.probes):
                runners[probe].add(item.nodeid)
            if all(len(runners[probe]) >= ENOUGH_TESTS for probe in self._request.awaited):
                return

    def _in_order(self, items: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        """Parameters that are named for what the statements name go first, and others by chance."""
        by_test = defaultdict(list)
        for item in random.Random(0).sample(items, len(items)):
            by_test[item.nodeid.partition("[")[0]].append(item)
        places = []
        for place, test in enumerate(self._request.tests):
            ranked = sorted(by_test[test], key=self._promise, reverse=True)[:MOST_ITEMS]
            places += [(place + PLACES_FOR_ITEM * n, test, item) for n, item in enumerate(ranked)]
        for _, test, item in sorted(places, key=lambda each: each[0]):
            yield test, item

    def _promise(self, item: Any) -> tuple[bool, int]:
        label = item.nodeid.partition("[")[2].lower()
        return item.nodeid in self._request.known, sum(w in label for w in self._request.words)

    def _in_fork(self, item: Any) -> Audition:
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.write(writing, pickle.dumps(self._audition(item)))
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading, "rb") as pipe:
            answered = select.select([pipe], [], [], self._request.patience)[0]
            if answered and pipe.peek(1):
                found: Audition = pickle.load(pipe)
            else:
                found = Audition(item.nodeid, lack=Lack("fail" if answered else "take too long"))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        return found

    def _audition(self, item: Any) -> Audition:
        """A second run shows that it can be repeated, and what it takes when it is warm."""
        self._seclusion.test_is_running = True
        self._clock.around = self._watching
        gc.freeze()
        found = Audition(item.nodeid)
        for is_repeat in (False, True):
            self._stays, self._is_patched = defaultdict[str, Stay](Stay), False
            self._clock.clear()
            started = perf_counter()
            result = reruns.run(item)
            found.seconds = perf_counter() - started
            if self._seclusion.need or result.skipped or result.failure:
                lack = Lack("cannot be repeated") if is_repeat else self._lack_in(result)
                return Audition(item.nodeid, lack=lack)
            if self._is_patched:
                return Audition(item.nodeid, lack=Lack("patch it or the clock"))
            for name, stay in self._stays.items():
                stay.seconds, stay.calls = self._clock.seconds[name], self._clock.calls[name]
            found.stays = dict(self._stays)
            if not any(stay.probes for stay in found.stays.values()):
                break
        return found

    def _watching(self, function: str, call: Callable[[], Any]) -> Any:
        before = {probe: self._entries[probe] for probe in self._request.wanted}
        if function not in self._stays:
            self._is_patched |= self._patchable() != self._untouched
        stay = self._stays[function]
        try:
            return call()
        finally:
            if met := {probe for probe, old in before.items() if self._entries[probe] > old}:
                stay.probes = sorted(met.union(stay.probes))
                stay.hits += 1

    def _patchable(self) -> list[int]:
        """What stands for the clocks and for the functions, wherever a test would replace them."""
        found = [getattr(time, name) for name in CLOCKS]
        for name, (function, *_) in self._clock.found.items():
            found += [function.__globals__.get(clock) for clock in CLOCKS]
            holder = function.__globals__
            with contextlib.suppress(KeyError, TypeError):
                *owners, last = name.partition("::")[2].split(".")
                for owner in owners:
                    holder = vars(holder[owner])
                found.append(holder[last])
        return [*map(id, found)]

    def _lack_in(self, result: reruns.Result) -> Lack:
        if need := self._seclusion.need:
            return Lack(f"need {need}")
        text = result.skipped or result.failure
        missing = {name.lower(): name for name in self._seclusion.missing}
        words = re.findall(r"\w+", text.lower()) if result.skipped or "Import" in text else []
        named = [*ABSENT_MODULE.findall(text), *(missing[w] for w in words if w in missing)]
        if named:
            return Lack("need", module=named[0])
        return Lack(f"are skipped here ({text})" if result.skipped else "fail")
