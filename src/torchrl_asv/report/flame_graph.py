"""One HTML file with a flame graph and a timeline, of one profile or of base's and head's."""

import functools
import itertools
import math
import string
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from ..project import npm
from ..stats.causes import ERRORS, Code, Explanation, Suspect
from ..stats.profiles import Lane, Profile, Sample, change_of
from ..support.console import escaped
from .document import effect

FOLDER = Path(__file__).with_name("flame")
# In the order in which they must load.
D3 = ["array", "color", "dispatch", "ease", "format", "hierarchy", "interpolate", "time"]
D3 += ["time-format", "scale", "selection", "timer", "transition"]
LIBRARIES = [f"d3-{name}/dist/d3-{name}.min.js" for name in D3]
LIBRARIES.append("d3-flame-graph/dist/d3-flamegraph.umd.min.js")
PLACES = {"main": "main thread", "thread": "other threads", "worker": "worker processes"}


class Node(msgspec.Struct):
    name: str
    # A function's file; and "place", "function", "line", "operation" or "waiting".
    file: str
    kind: str
    code: Code
    # On each side, the samples that end here, and those with its children's.
    own: list[int]
    ticks: list[int]
    children: dict[str, "Node"]
    # As a share of the larger side; 0 where sampling alone could give it.
    change: float = 0
    # What the table says of its function.
    cause: str = ""


def page(
    title: str,
    about: str,
    lines: Sequence[str],
    profiles: Sequence[Profile],
    explanation: Explanation | None = None,
) -> str:
    """`lines` are shown as they are. Two profiles need their `explanation`."""
    tree = _tree(profiles, explanation.codes if explanation else {})
    if explanation:
        _mark_changes(tree, explanation)
    data = {
        "title": escaped(title),
        "about": escaped(about),
        "lines": lines,
        "tree": tree,
        "calls": _calls(explanation) if explanation else [],
        "sides": [
            {"seconds": each.seconds, "ticks": each.ticks, "lanes": list(map(_runs, each.lanes))}
            for each in profiles
        ],
    }
    parts = {name: (FOLDER / f"page.{name}").read_text("utf-8") for name in ("css", "js")}
    parts["data"] = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    template = string.Template((FOLDER / "page.html").read_text("utf-8"))
    return template.substitute(parts, libraries=_libraries())


@functools.cache
def _libraries() -> str:
    if not (packages := npm.installed(FOLDER, LIBRARIES, "so the page has no flame graph")):
        return ""
    names = (library.partition("/")[0] for library in LIBRARIES)
    licences = dict.fromkeys((packages / name / "LICENSE").read_text("utf-8") for name in names)
    comment = "\n".join(["/* The licences of d3 and d3-flame-graph:", *licences, "*/"])
    return "\n".join([comment, *((packages / name).read_text("utf-8") for name in LIBRARIES)])


def _tree(profiles: Sequence[Profile], codes: Mapping[str, Code]) -> Node:
    def empty(name: str, file: str, kind: str, code: Code) -> Node:
        return Node(name, file, kind, code, [0] * len(profiles), [0] * len(profiles), {})

    root = empty("a call", "", "place", "")
    # Head first, so that a function which has moved shows where it is now.
    for side, profile in reversed(list(enumerate(profiles))):
        root.ticks[side] = profile.ticks
        for lane, sample in profile.samples():
            node = root
            for key, name, file, kind in _steps(lane, sample):
                if key not in node.children:
                    node.children[key] = empty(name, file, kind, codes.get(key, ""))
                node = node.children[key]
                node.ticks[side] += 1
            node.own[side] += 1
    return root


def _steps(lane: Lane, sample: Sample) -> Iterator[tuple[str, str, str, str]]:
    """Each box's key, name, file and kind.

    A line goes by its text, since an edit above it changes its number.
    """
    yield lane.place, PLACES[lane.place], "", "place"
    for frame in sample.stack:
        yield frame.key, frame.function, frame.file, "function"
    if sample.stack:
        text = sample.stack[-1].text or f"line {sample.stack[-1].line}"
        yield text, text, "", "line"
    if sample.waiting:
        yield "waiting", "waiting", "", "waiting"
    elif sample.operation:
        yield sample.operation, sample.operation, "", "operation"


def _mark_changes(root: Node, explanation: Explanation) -> None:
    """A box has changed if its samples show that, its code, the verdict, the table or a callee."""
    base, head = explanation.profiles
    causes: dict[tuple[str, str], Suspect] = {
        (each.place, each.key): each for each in explanation.suspects if each.share
    }

    def mark(node: Node, place: str, key: str) -> None:
        for name, child in node.children.items():
            mark(child, place or name, name)
        in_main = place in ("", "main")
        share, error = change_of(base, head, node.ticks, lanes=1 if in_main else math.inf)
        known = [child.change for child in node.children.values() if place]
        if in_main and node.ticks == root.ticks:
            known.append(explanation.verdict)
        if node.code in ("new", "gone"):
            known.append(share)
        if cause := causes.get((place, key)):
            node.cause = effect(cause)
            known.append(cause.share)
        if abs(share) > ERRORS * error or any(share * each > 0 for each in known):
            old = node.ticks[0] / base.ticks
            node.change = share / max(old, old + share)

    mark(root, "", "")


def _calls(explanation: Explanation) -> list[tuple[str, float, float]]:
    """What was counted on each side. It may be too short for any sample."""
    functions = [
        (f"{each.function} {each.file}", each.base_calls, each.head_calls)
        for each in explanation.suspects
    ]
    return functions + [(name, *calls) for name, calls in explanation.operations.items()]


def _runs(lane: Lane) -> dict[str, object]:
    """Each stretch in one function and state, as its ticks, whether it waits, and the function."""

    def state(sample: Sample | None) -> tuple[bool | None, str]:
        if not (sample and sample.stack):
            return sample.waiting if sample else None, ""
        return sample.waiting, (sample.owner or sample.stack[-1]).function

    runs = [(len(list(ticks)), *key) for key, ticks in itertools.groupby(lane.samples, state)]
    return {"name": lane.name, "runs": runs}
