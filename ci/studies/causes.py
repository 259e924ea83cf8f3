"""Whether "why" names a planted function first, and how long `asv profile` takes.

Each of 20 seeded cases is made 20% slower within one seeded function. In five that runs in a worker
or a thread. Two more of the case's functions get harmless edits, so that the edit alone is no clue.
"""

import ast
import contextlib
import random
import statistics
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from planted_costs import Code, definition
from short_runs import candidates, compared

from torchrl_asv.calibration import trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.changes.source import MODULE, split
from torchrl_asv.engine import profiling
from torchrl_asv.engine.context import RunContext
from torchrl_asv.engine.server import Server
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.selection import shards
from torchrl_asv.selection.footprints import Footprint
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.program import run_program

IN_MAIN, IN_WORKERS, DECOYS, PROFILES = 15, 5, 2, 5
SIZE, LEAST_SHARE, SEED = 0.2, 0.25, 31
# Cases whose pairs take longer are not drawn.
MOST_SECONDS = 40
NOT_PLAIN = ast.Yield | ast.YieldFrom | ast.FunctionDef | ast.While
# Workers that run it set their case's pace, so a plant in them slows the case.
ROLLOUT = "::Collector.rollout"
SPIN = """
finally:
    _until = _started + (_now() - _started) * {factor}
    while {where} and _now() < _until:
        pass
"""
BESIDE_MAIN = "(_processes.parent_process() or _threads.current_thread().name != 'MainThread')"
IMPORTS = "import multiprocessing as _processes, threading as _threads\n"
IMPORTS += "from time import perf_counter as _now\n"


@dataclass(frozen=True)
class Plant:
    case: Case
    function: str
    # Of the case's time, in the function and below it.
    share: float
    beside_main: bool
    decoys: list[str]

    def spin(self, text: str) -> str:
        node, lines = definition(text, split(self.function)[1]), text.splitlines(keepends=True)
        first = node.body[bool(ast.get_docstring(node))]
        start = min(each.lineno for each in (first, *getattr(first, "decorator_list", []))) - 1
        where = BESIDE_MAIN if self.beside_main else True
        margin = " " * first.col_offset
        lines[start : node.end_lineno] = [
            textwrap.indent("_started = _now()\ntry:\n", margin),
            textwrap.indent("".join(lines[start : node.end_lineno]), "    "),
            textwrap.indent(SPIN.format(factor=1 + SIZE / self.share, where=where), margin),
        ]
        # Before any statement that may call the function.
        statements = ast.parse(text).body
        place = next(n.lineno for n in statements if isinstance(n, ast.Import | ast.ImportFrom))
        lines.insert(place if "__future__" in lines[place - 1] else place - 1, IMPORTS)
        return "".join(lines)

    def commit(self, experiment: Experiment) -> str:
        head = experiment.planter.editing({split(self.function)[0]: self.spin})
        for decoy in self.decoys:
            head = experiment.planter.editing(Code("_unused = None").edit(decoy), head)
        return head


def is_plain(experiment: Experiment, function: str) -> bool:
    """Whether it is a function of TorchRL whose call runs its whole body, and returns.

    A decorator has the share of the function that it makes, and does not run in the case's calls.
    """
    path, name = split(function)
    if not path.startswith("torchrl/") or name == MODULE or "<" in name:
        return False
    with contextlib.suppress(IndexError):
        _, *nodes = ast.walk(definition(experiment.base.read(path), name))
        return not any(isinstance(node, NOT_PLAIN) for node in nodes)
    return False


def in_workers(experiment: Experiment, case: Case, _: Footprint) -> dict[str, float]:
    """Footprints have no shares there, so a profile of base gives them, of a worker's work."""
    context = RunContext(experiment.env)
    with context.project.exclusive():
        build = experiment.env.builder.build(experiment.base)
        with contextlib.closing(Server(context, build, [case])) as server:
            profile = profiling.of_one(server, case, experiment.folder / "base.prof").profile
    shares: dict[str, list[float]] = {}
    for lane in profile.lanes[1:] if profile else ():
        stacks = [sample.stack for sample in lane.samples if sample and not sample.waiting]
        for name in {f"{frame.file}::{frame.function}" for stack in stacks for frame in stack}:
            ticks = sum(any(f"{f.file}::{f.function}" == name for f in stack) for stack in stacks)
            shares.setdefault(name, []).append(ticks / len(stacks))
    return {name: statistics.fmean(found) for name, found in shares.items()}


def in_main(case: Case, footprint: Footprint) -> dict[str, float]:
    return {name: share / 100 for name, share in footprint.shares.items()}


def drawn(experiment: Experiment, beside_main: bool) -> Iterator[Plant]:
    known, draw = candidates(experiment.env.project), random.Random(SEED)
    seconds = shards.expected(list(known), shards.durations(experiment.env.project.suite))
    cases = [case for case in known if case.multiprocess == beside_main]
    shares_of: Callable[[Case, Footprint], dict[str, float]] = in_main
    if beside_main:
        shares_of = partial(in_workers, experiment)
        cases = [c for c in cases if any(f.endswith(ROLLOUT) for f in known[c].timed)]
        cases = [case for case in cases if "startup" not in case.module]
    for case in (c for c in draw.sample(cases, len(cases)) if seconds[c] <= MOST_SECONDS):
        shares = shares_of(case, known[case])
        large = [f for f in sorted(shares) if shares[f] >= LEAST_SHARE and is_plain(experiment, f)]
        if large:
            function = draw.choice(large)
            others = sorted(known[case].timed - {function})
            plain = (f for f in draw.sample(others, len(others)) if is_plain(experiment, f))
            decoys = [name for name, _ in zip(plain, range(DECOYS), strict=False)]
            yield Plant(case, function, shares[function], beside_main, decoys)


def main() -> None:
    experiment = Experiment(one_environment(Project(config.load())), "causes")
    plants = {"main": drawn(experiment, False), "workers": drawn(experiment, True)}

    def trial(name: str) -> dict[str, Any]:
        kind = name.partition("-")[0]
        if kind == "profile":
            case = experiment.records()[name.replace("profile", "main")]["cases"][0]["name"]
            command, log = (
                ["profile", case, experiment.base.hash],
                experiment.folder / "profile.log",
            )
            return trials.watch(experiment.project, command, {"TORCHRL_REPO": ""}, False, log)
        done = [
            record["cases"][0]["name"]
            for record in experiment.records().values()
            if record.get("cases")
        ]
        plant = next(each for each in plants[kind] if each.case.name not in done)
        record = compared(experiment, name, plant.commit(experiment), [plant.case.name])
        return record | {"planted": plant.function}

    numbers = {"main": IN_MAIN, "workers": IN_WORKERS, "profile": PROFILES}
    experiment.make([f"{kind}-{n}" for kind, most in numbers.items() for n in range(most)], trial)
    right = 0
    for name, record in experiment.records().items():
        if "planted" not in record:
            print(f"{name}: exit {record['status']} in {record['seconds']:.1f} s")
            continue
        row = record["cases"][0]
        named = [f"{f['file']}::{f['function']}" for f in (row["why"] or {}).get("functions", [])]
        right += (hit := named[:1] == [record["planted"]])
        finding = "named first" if hit else f"MISSED, named {named}"
        print(
            f"{name}: {row['verdict']} at {row['ratio'] or 0:.2f}x; {record['planted']} {finding}"
        )
    print(f"{right} of {IN_MAIN + IN_WORKERS} are named first")


if __name__ == "__main__":
    raise SystemExit(run_program("causes.py", main))
