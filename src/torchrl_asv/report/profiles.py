"""What `torchrl-asv explain` and `asv profile` say, and the files that they leave."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from ..project import layout
from ..stats.causes import Explanation
from ..stats.profiles import Cost, Frame, Profile, costs
from ..suite.tasks import Task
from ..support.atomic import replace_text
from ..support.hashing import digest
from ..worker.protocol import Summary
from . import document, flame_graph, measures, wording
from .render import plain

LISTED_FUNCTIONS, LISTED_OPERATIONS = 15, 5
LONGEST_STEM = 150


def path_of(task: Task, ending: str) -> Path:
    """The digest tells apart names that differ in a sign, or for macOS, in a capital."""
    readable = re.sub(r"[^\w.]+", "-", task.case.name, flags=re.ASCII).strip("-")
    stem = f"{readable[:LONGEST_STEM]}-{digest(task.case.name)[:8]}"
    stem += f".{task.measure}" if task.measure else ""
    return layout.state_folder("reports/profiles") / f"{stem}.{ending}"


def save_one(task: Task, commit: str, profile: Profile) -> list[Path]:
    page, samples = path_of(task, "html"), path_of(task, "speedscope.json")
    about = f"On {commit}, a call takes {_time(task, profile)}."
    lines = _tables(costs(profile), profile)
    replace_text(page, flame_graph.page(task.case.name, about, lines, [profile], {}))
    replace_text(samples, _speedscope(task.case.name, profile))
    return [page, samples]


def save_difference(task: Task, commits: Sequence[str], explanation: Explanation) -> Path:
    """The explanation must have stack samples."""
    old, new = (_time(task, each) for each in explanation.profiles)
    about = f"A call takes {old} on base, {commits[0]}, and {new} on head, {commits[1]}."
    lines = _changes(task, explanation)
    text = flame_graph.page(task.case.name, about, lines, explanation.profiles, explanation.codes)
    replace_text(page := path_of(task, "difference.html"), text)
    return page


def save_samples(task: Task, profiles: Sequence[Profile]) -> list[Path]:
    files = [path_of(task, f"{side}.speedscope.json") for side in ("base", "head")]
    for file, profile in zip(files, profiles, strict=True):
        replace_text(file, _speedscope(task.case.name, profile))
    return files


def one(task: Task, profile: Profile | None, summary: Summary, lack: str) -> str:
    """Without stack samples, the table comes from cProfile's `summary`."""
    if profile:
        heading = (
            f"{plain(task.case.name)}: a call takes {_time(task, profile)}; {profile.ticks} samples"
        )
        return "\n".join(["", heading, *_tables(costs(profile), profile)])
    total = summary.seconds or 1
    found = [
        Cost(Frame(row.function, row.file, row.line), "main", row.seconds / total)
        for row in summary.functions.values()
    ]
    found.sort(key=lambda cost: -cost.working)
    return "\n".join(["", plain(task.case.name), _without_samples(lack), *_tables(found, None)])


def difference(task: Task, explanation: Explanation) -> str:
    """The whole difference between two profiles of a case."""
    lack = [_without_samples(explanation.lack)] if explanation.lack else []
    return "\n".join(["", plain(task.case.name), *lack, *_changes(task, explanation)])


def listing(files: Sequence[Path]) -> str:
    uses = {".html": "Flame graph", ".json": "For speedscope", ".prof": "For pstats or snakeviz"}
    return "\n".join(f"{uses[file.suffix]}: {file}" for file in files)


def _time(task: Task, profile: Profile) -> str:
    seconds = wording.amount(profile.seconds, "seconds")
    return seconds if task.case.timed else f"{seconds} under the profiler"


def _without_samples(lack: str) -> str:
    return f"No flame graph; times are of the main thread, under cProfile. {plain(lack)}"


def _changes(task: Task, explanation: Explanation) -> list[str]:
    of = measures.shares_of(task.measure)
    lines = [document.counts(explanation.python_calls, explanation.tensor_operations)]
    lines.append("Functions, with the change in their own cost. Shares are of base:")
    lines += [f"  {plain(document.suspect_line(each, of))}" for each in explanation.suspects]
    if not explanation.suspects:
        lines.append("  None changed by more than noise.")
    operations = explanation.operations.items()
    if moved := [f"  {name}: {old} to {new}" for name, (old, new) in operations if old != new]:
        lines += ["Tensor operations:", *moved]
    return lines


def _tables(found: Sequence[Cost], profile: Profile | None) -> list[str]:
    rows = []
    for cost in found[:LISTED_FUNCTIONS]:
        row = {"Own work" if profile else "Own time": f"{cost.working:.1%}"}
        if profile:
            row["Waiting"] = f"{cost.waiting:.1%}"
            row |= {"With callees": f"{cost.total:.1%}", "In": cost.place}
        rows.append(row | {"Function": plain(cost.frame.function), "File": plain(cost.frame.file)})
    lines = ["Shares of one call. Other libraries count for their caller, and workers add up."]
    lines += tabulate(rows, "keys", "plain", disable_numparse=True).splitlines()
    operations = Counter(
        (sample.operation, sample.owner or sample.stack[-1])
        for _, sample in (profile.samples() if profile else ())
        if sample.operation and sample.stack
    )
    if profile and operations:
        lines.append("Tensor operations and other native code, by the line that leads to them:")
        for (operation, frame), ticks in operations.most_common(LISTED_OPERATIONS):
            where = f"{operation} at {frame.file}:{frame.line}"
            lines.append(f"{ticks / profile.ticks:6.1%}  {plain(where)}")
    return lines


def _speedscope(name: str, profile: Profile) -> str:
    """Each thread's samples in their order. Their weights add up to one call."""
    numbers: dict[Frame, int] = {}
    lanes = []
    for lane in profile.lanes:
        stacks = []
        for sample in filter(None, lane.samples):
            leaf = "waiting" if sample.waiting else sample.operation
            frames = [*sample.stack, *([Frame(leaf, "", 0)] if leaf else [])]
            stacks.append([numbers.setdefault(frame, len(numbers)) for frame in frames])
        weights = [profile.seconds / profile.ticks] * len(stacks)
        extent = {"unit": "seconds", "startValue": 0, "endValue": sum(weights)}
        lanes.append(
            {"type": "sampled", "name": lane.name, "samples": stacks, "weights": weights} | extent
        )
    shared = {"frames": [{"name": f.function, "file": f.file, "line": f.line} for f in numbers]}
    schema = "https://www.speedscope.app/file-format-schema.json"
    return json.dumps({"$schema": schema, "name": name, "shared": shared, "profiles": lanes})
