"""One HTML file with a flame graph and a timeline, of one profile or of base's and head's."""

import functools
import itertools
import string
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from ..project import npm
from ..stats.causes import Code
from ..stats.profiles import Lane, Profile, Sample
from ..support.console import escaped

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
    # On each side, the samples that end here.
    own: list[int]
    children: dict[str, "Node"]


def page(
    title: str,
    about: str,
    lines: Sequence[str],
    profiles: Sequence[Profile],
    codes: Mapping[str, Code],
) -> str:
    """`lines` are shown as they are. `codes` has the functions that differ between the sides."""
    data = {
        "title": escaped(title),
        "about": escaped(about),
        "lines": lines,
        "tree": _tree(profiles, codes),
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
    root = Node("all", "", "place", "", [0] * len(profiles), {})
    for side, profile in enumerate(profiles):
        for lane, sample in profile.samples():
            node = root
            for name, file, kind in _steps(lane, sample):
                if (key := f"{file}:{name}") not in node.children:
                    empty = [0] * len(profiles)
                    node.children[key] = Node(name, file, kind, codes.get(key, ""), empty, {})
                node = node.children[key]
            node.own[side] += 1
    return root


def _steps(lane: Lane, sample: Sample) -> Iterator[tuple[str, str, str]]:
    """A line goes by its text, since an edit above it changes its number."""
    yield PLACES[lane.place], "", "place"
    for frame in sample.stack:
        yield frame.function, frame.file, "function"
    if sample.stack and (sample.waiting or sample.operation):
        yield sample.stack[-1].text or f"line {sample.stack[-1].line}", "", "line"
    if sample.waiting:
        yield "waiting", "", "waiting"
    elif sample.operation:
        yield sample.operation, "", "operation"


def _runs(lane: Lane) -> dict[str, object]:
    """Each stretch in one function and state, as its ticks, whether it waits, and the function."""

    def state(sample: Sample | None) -> tuple[bool | None, str]:
        if not (sample and sample.stack):
            return sample.waiting if sample else None, ""
        return sample.waiting, (sample.owner or sample.stack[-1]).function

    runs = [(len(list(ticks)), *key) for key, ticks in itertools.groupby(lane.samples, state)]
    return {"name": lane.name, "runs": runs}
