"""From the profiles of both sides to the functions that most likely explain a change."""

import dataclasses
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..worker.protocol import Counted, Summary
from .measures import KIB
from .profiles import Move, Place, Profile, moves

# Timing noise moves every function a little. One whose code is the same is named only when its own
# time moves by this share of the case's time, and by this share of itself. The second pair is for
# one that no edited function calls and whose calls are as many.
NEAR_NOISE, FAR_NOISE = (0.01, 0.2), (0.05, 0.5)
# With stack samples, it must also move by so many standard errors; an edited one by fewer.
ERRORS, ERRORS_IF_EDITED = 3, 2
# The functions that set the scale between two profiles: those above this share of the time.
STEADY_SHARE = 0.002
LEAST_BYTES = 256 * KIB

# "new", "gone", "edited" or "": how a function's code differs between the sides.
Code = Literal["new", "gone", "edited", ""]
ABSENT = Counted("", "", 0)


@dataclass(frozen=True)
class Suspect:
    function: str
    file: str
    line: int
    code: Code
    # By the main thread, for one call of the case.
    base_calls: float
    head_calls: float
    # The change in its own time, with what it calls outside TorchRL and tensordict, as a share of
    # the case's time on base. 0 for an edit, or a call of an edit's, that has no time to speak of.
    share: float
    # For a new function, the one that it spends most time in.
    around: str | None = None
    place: Place = "main"
    waiting: bool = False
    # Where memory is asked for, in place of `share`: how much more it adds to the peak.
    bytes: int = 0

    @property
    def key(self) -> str:
        return f"{self.file}:{self.function}"


@dataclass(frozen=True)
class Explanation:
    # Base and head, for one call of the case.
    python_calls: tuple[float, float]
    tensor_operations: tuple[int, int] | None
    operations: dict[str, tuple[int, int]]
    # Edited functions and their callees first.
    suspects: list[Suspect]
    # Both sides' stack samples; or why py-spy gave none, if it was asked.
    profiles: Sequence[Profile] = ()
    lack: str = ""
    # The functions whose code differs, by `Frame.key`.
    codes: Mapping[str, Code] = field(default_factory=dict)
    # 1 or -1 where a verdict says that the call's time has changed.
    verdict: int = 0


@dataclass(frozen=True)
class _Difference:
    share: float = 0
    # Whether it stands out from noise.
    real: bool = False
    place: Place = "main"
    waiting: bool = False
    bytes: int = 0


class Sides:
    """Both sides' counted calls. Their time comes from stack samples, or else from cProfile."""

    def __init__(self, base: Summary, head: Summary, code_of: Callable[[str], Code]) -> None:
        """`code_of` compares the sources of a function that cProfile has not seen on both sides."""
        self._base = base
        self._head = head
        self._code_of = code_of
        self._old = old = base.functions
        self._new = new = head.functions
        edited = {key for key in old.keys() & new.keys() if old[key].code != new[key].code}
        self._codes: dict[str, Code] = dict.fromkeys(edited, "edited")
        for key in old.keys() ^ new.keys():
            code = code_of(key)
            if code == "edited" and ".<" in key:  # that is said of the function around it
                code = "new" if key in new else "gone"
            self._codes[key] = code
        self._near = _below(edited, old) | _below(edited | (new.keys() - old.keys()), new)
        self._known = old | new

    def by_own_time(self, direction: int, most: float = math.inf) -> Explanation:
        """A `direction` of 1 or -1 keeps changes of that sign only. No share exceeds `most`."""
        return self._explanation(self._own_times(), direction, most)

    def _own_times(self) -> dict[str, _Difference]:
        total, drift = self._base.seconds or 1, self._drift()
        found = {}
        for key in self._known:
            was = self._old.get(key, ABSENT).seconds
            moved = self._new.get(key, ABSENT).seconds / drift - was
            of_case, of_itself = self._noise(key)
            real = abs(moved) >= max(of_case * total, of_itself * was)
            found[key] = _Difference(moved / total, real)
        return found

    def by_bytes(self, direction: int) -> Explanation:
        """For profiles whose clock was the peak of memory."""
        found = {}
        for key in self._known:
            old = self._old.get(key, ABSENT).seconds * self._base.calls
            moved = round(self._new.get(key, ABSENT).seconds * self._head.calls - old)
            real = abs(moved) >= LEAST_BYTES
            found[key] = _Difference(real=real, bytes=moved if real else 0)
        return self._explanation(found, direction, 0)

    def by_samples(
        self, profiles: Sequence[Profile], direction: int, most: float = math.inf
    ) -> Explanation:
        by_function = defaultdict(list)
        for move in moves(*profiles):
            by_function[move.frame.key].append(move)
        # For a change of code that is too small for the samples, cProfile's figure stands.
        found = {k: each for k, each in self._own_times().items() if each.real and k in self._codes}
        for key, own in by_function.items():
            if key not in self._known:
                frame = own[0].frame
                self._known[key] = Counted(frame.function, frame.file, frame.line)
            if self._codes.get(key) != "edited" and any(move.place != "main" for move in own):
                self._codes[key] = self._code_of(key)
                self._near.update([key] if self._codes[key] else ())
            if (largest := self._largest(key, own, direction)).real or key not in found:
                found[key] = largest
        explanation = self._explanation(found, direction, most)
        return dataclasses.replace(explanation, profiles=profiles)

    def _largest(self, key: str, own: Sequence[Move], direction: int) -> _Difference:
        """An idle thread waits for as long as the call takes, which explains nothing."""
        changed = self._codes.get(key)
        errors = ERRORS_IF_EDITED if changed else ERRORS
        real = [
            move
            for move in own
            if abs(move.share) >= max(errors * move.error, self._noise(key)[0])
            and move.share * direction >= 0
            and (changed or move.place == "main" or not move.waiting)
        ]
        if not real:
            return _Difference(place=own[0].place)
        move = max(real, key=lambda move: abs(move.share))
        return _Difference(move.share, True, move.place, move.waiting)

    def _calls(self, key: str) -> tuple[float, float]:
        return self._old.get(key, ABSENT).calls, self._new.get(key, ABSENT).calls

    def _recounted(self, key: str) -> bool:
        return not math.isclose(*self._calls(key), rel_tol=0.05)

    def _noise(self, key: str) -> tuple[float, float]:
        if self._recounted(key):
            return NEAR_NOISE[0], 0
        return NEAR_NOISE if key in self._near else FAR_NOISE

    def _drift(self) -> float:
        """The machine's speed differs between two profiles. Most functions change by that alone."""
        drifts = [
            self._new[key].seconds / was.seconds
            for key, was in self._old.items()
            if was.seconds > STEADY_SHARE * self._base.seconds
            and key not in self._codes
            and self._new[key].calls == was.calls
        ]
        return (statistics.median(drifts) if len(drifts) > 2 else 1) or 1

    def _explanation(
        self, differences: Mapping[str, _Difference], direction: int, most: float
    ) -> Explanation:
        real = {
            key: moved
            for key, moved in differences.items()
            if moved.real and (moved.share or moved.bytes) * direction >= 0
        }

        def rank(key: str) -> tuple[bool, bool, float, str]:
            moved = real[key]
            # Waiting for a slower worker is an effect, and the worker's function its cause.
            effect = moved.waiting and not self._codes.get(key)
            return key not in self._near, effect, -abs(moved.share or moved.bytes), key

        places = {key: moved.place for key, moved in differences.items()}
        suspects = [
            self._suspect(key, real.get(key) or _Difference(place=places.get(key, "main")), most)
            for key in self._with_edits(sorted(real, key=rank), direction)
        ]
        counted = self._base.operations is not None and self._head.operations is not None
        before, after = self._base.operations or {}, self._head.operations or {}
        names = sorted(before.keys() | after.keys()) if counted else []
        return Explanation(
            (self._base.python_calls, self._head.python_calls),
            (sum(before.values()), sum(after.values())) if counted else None,
            {name: (before.get(name, 0), after.get(name, 0)) for name in names},
            suspects,
            codes={key: code for key, code in self._codes.items() if code},
        )

    def _with_edits(self, causes: Sequence[str], direction: int) -> list[str]:
        """An edit that only calls more or less has no time of its own, and is still a cause.

        The only one comes first, and the calls that it has changed come last. Of several, one
        follows a cause if nothing else can have changed that.
        """
        edited = sorted(key for key, code in self._codes.items() if code == "edited")
        if len(edited) == 1:
            more = {key: self._calls(key)[1] - self._calls(key)[0] for key in sorted(self._known)}
            called = (k for k in more if more[k] * direction >= 0 and self._recounts(edited[0], k))
            return list(dict.fromkeys([*edited, *causes, *called]))
        found = []
        for cause in causes:
            found.append(cause)
            callers = [key for key in edited if self._recounts(key, cause)]
            if len(callers) == 1 and cause not in edited and callers[0] not in causes:
                found += callers
        return list(dict.fromkeys(found))

    def _recounts(self, caller: str, callee: str) -> bool:
        """Whether it has begun or ceased to call it, or alone calls it more or less often."""
        if not self._recounted(callee):
            return False
        old, new = (
            {key for key, each in side.items() if callee in each.callees}
            for side in (self._old, self._new)
        )
        return caller in old ^ new or old | new == {caller}

    def _suspect(self, key: str, moved: _Difference, most: float) -> Suspect:
        known, code = self._known[key], self._codes.get(key, "")
        return Suspect(
            *(known.function, known.file, known.line, code, *self._calls(key)),
            share=math.copysign(min(abs(moved.share), most), moved.share),
            around=known.callee if code == "new" else None,
            place=moved.place,
            waiting=moved.waiting,
            bytes=moved.bytes,
        )


def following(base: Summary, moves: Mapping[str, str]) -> Summary:
    """With head's keys for the functions that have moved."""
    functions = {
        moves.get(key, key): dataclasses.replace(
            each, callees=[moves.get(callee, callee) for callee in each.callees]
        )
        for key, each in base.functions.items()
    }
    return dataclasses.replace(base, functions=functions)


def _below(keys: set[str], functions: Mapping[str, Counted]) -> set[str]:
    """With all that they call, at any depth."""
    found, pending = set(keys), list(keys)
    while pending:
        more = set(functions[pending.pop()].callees) - found
        found |= more
        pending += more
    return found
