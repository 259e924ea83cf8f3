"""Notes on the changed statements that would newly make the host wait for a device."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..changes.source import split
from ..changes.statements import Statement
from ..engine.tracing import CaseTrace
from ..worker.protocol import Wait


def notes(traces: Iterable[CaseTrace], changed: Mapping[int, Statement]) -> list[str]:
    """They name no case, so that those of several shards merge."""
    operations = defaultdict(set)
    for base, head in (trace.sides for trace in traces):
        if base.waits is not None and head.waits:
            for wait in new_among(base.waits, head.waits, changed):
                each = changed[wait.probe]
                operations[split(each.function)[0], each.first, each.last].add(wait.operation)
    return [
        f"{file}:{first}{f'-{last}' if last > first else ''} would make the host wait"
        f" if its tensors were on a GPU. New there: {', '.join(sorted(names))}."
        for (file, first, last), names in sorted(operations.items())
    ]


def new_among(
    base: Sequence[Wait], head: Sequence[Wait], changed: Mapping[int, Statement]
) -> list[Wait]:
    """Those in changed statements that are left when each of base has taken its likest.

    An operation may have moved, or within one function be spelled another way.
    """

    def likeness(old: Wait, new: Wait) -> tuple[bool, bool, bool, int]:
        a, b = changed.get(old.probe), changed.get(new.probe)
        same_place = a.function == b.function if a and b else a is b
        words = len(a.words & b.words) if a and b else 0
        return old.operation == new.operation, same_place, old.times == new.times, words

    had, has = ({wait: wait.times for wait in side} for side in (base, head))
    for old, new in sorted(itertools.product(base, head), key=lambda p: likeness(*p), reverse=True):
        if any(likeness(old, new)[:2]):
            taken = min(had[old], has[new])
            had[old] -= taken
            has[new] -= taken
    return [wait for wait, times in has.items() if times and wait.probe in changed]
