"""What `torchrl-asv explain` and `asv profile` say, and the files that they leave."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from ..project import layout
from ..stats.causes import Explanation
from ..stats.profiles import Frame, Profile
from ..stats.ranking import Cost
from ..suite.tasks import Task
from ..support.atomic import replace_text
from ..support.hashing import digest
from . import document, flame_graph, measures, profile_tables, wording
from .render import plain

# For each of several cases.
LISTED_BRIEFLY = 3
LONGEST_STEM = 150


def path_of(task: Task, ending: str) -> Path:
    """The digest tells apart names that differ in a sign, or for macOS, in a capital."""
    readable = re.sub(r"[^\w.]+", "-", task.case.name, flags=re.ASCII).strip("-")
    stem = f"{readable[:LONGEST_STEM]}-{digest(task.case.name)[:8]}"
    stem += f".{task.measure}" if task.measure else ""
    return layout.state_folder("reports/profiles") / f"{stem}.{ending}"


def save_one(task: Task, commit: str, profile: Profile, costs: Sequence[Cost]) -> list[Path]:
    page, samples = path_of(task, "html"), path_of(task, "speedscope.json")
    about = f"On {commit}, a call takes {_time(task, profile)}."
    lines = profile_tables.of_case(costs) + profile_tables.operations(profile)
    replace_text(page, flame_graph.page(task.case.name, about, lines, [profile]))
    replace_text(samples, _speedscope(task.case.name, profile))
    return [page, samples]


def save_difference(task: Task, commits: Sequence[str], explanation: Explanation) -> Path:
    """The explanation must have stack samples."""
    old, new = (_time(task, each) for each in explanation.profiles)
    about = f"A call takes {old} on base, {commits[0]}, and {new} on head, {commits[1]}."
    lines = _changes(task, explanation)
    text = flame_graph.page(task.case.name, about, lines, explanation.profiles, explanation)
    replace_text(page := path_of(task, "difference.html"), text)
    return page


def save_samples(task: Task, profiles: Sequence[Profile]) -> list[Path]:
    files = [path_of(task, f"{side}.speedscope.json") for side in ("base", "head")]
    for file, profile in zip(files, profiles, strict=True):
        replace_text(file, _speedscope(task.case.name, profile))
    return files


def one(task: Task, profile: Profile | None, costs: Sequence[Cost], lack: str, brief: bool) -> str:
    """Without stack samples, the `costs` come from cProfile."""
    lines = ["", plain(task.case.name)]
    if profile:
        lines[-1] += f": a call takes {_time(task, profile)}; {profile.ticks} samples"
    else:
        lines.append(_without_samples(lack))
    if brief:
        return "\n".join(lines + profile_tables.of_case(costs, LISTED_BRIEFLY))
    lines += profile_tables.of_case(costs)
    return "\n".join(lines + (profile_tables.operations(profile) if profile else []))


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
