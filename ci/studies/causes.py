"""Whether "why" names a planted function first.

A seeded case is made 20% slower within one seeded function, every fourth time in a worker or a
thread. Two more of the case's functions get harmless edits, so that the edit alone is no clue.
"""

import ast
import contextlib
import itertools
import json
import random
import statistics
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.trials import Trial, continuous
from torchrl_asv.changes.source import MODULE, split
from torchrl_asv.selection import shards
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.hashing import digest

from .edits import Code, body_start, definition, indented
from .planted import eager_cases

WORKERS_EVERY, DECOYS = 4, 2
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
    decoys: list[str]

    def spin(self, text: str) -> str:
        node, lines = definition(text, split(self.function)[1]), text.splitlines(keepends=True)
        start = body_start(node)
        where = BESIDE_MAIN if self.case.multiprocess else True
        lines[start : node.end_lineno] = [
            indented("_started = _now()\ntry:\n", node),
            textwrap.indent("".join(lines[start : node.end_lineno]), "    "),
            indented(SPIN.format(factor=1 + SIZE / self.share, where=where), node),
        ]
        # Before any statement that may call the function.
        statements = ast.parse(text).body
        place = next(n.lineno for n in statements if isinstance(n, ast.Import | ast.ImportFrom))
        lines.insert(place if "__future__" in lines[place - 1] else place - 1, IMPORTS)
        return "".join(lines)


def cause(experiment: Experiment, number: int) -> Trial:
    multiprocess = number % WORKERS_EVERY == WORKERS_EVERY - 1
    earlier_in_workers = number // WORKERS_EVERY
    earlier = earlier_in_workers if multiprocess else number - earlier_in_workers
    plant = next(itertools.islice(drawn(experiment, multiprocess), earlier, None))
    head = experiment.planter.editing({split(plant.function)[0]: plant.spin})
    for decoy in plant.decoys:
        head = experiment.planter.editing(Code("_unused = None").edit(decoy), head)
    arguments = continuous(experiment.base.hash, head, [plant.case.name])
    return Trial(arguments, plant.function, [plant.function])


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


def shares_in_workers(experiment: Experiment, case: Case) -> dict[str, float]:
    """Footprints have none there, so a profile of base gives them, of a worker's work.

    It is kept, or else a resumed study would draw other functions.
    """
    kept = experiment.folder / f"{digest(case.name)}.speedscope"
    if not kept.exists():
        experiment.run("profile", Trial(["profile", case.name, experiment.base.hash]))
        saved = experiment.project.glob(f".asv/reports/profiles/*{kept.stem[:8]}.speedscope.json")
        if not (file := next(saved, None)):
            return {}
        file.rename(kept)
    profile = json.loads(kept.read_text())
    names = [f"{frame['file']}::{frame['name']}" for frame in profile["shared"]["frames"]]
    shares = defaultdict(list)
    for lane in profile["profiles"][1:]:
        stacks = [{names[frame] for frame in stack} for stack in lane["samples"]]
        working = [stack for stack in stacks if "::waiting" not in stack]
        for name, ticks in Counter(itertools.chain(*working)).items():
            shares[name].append(ticks / len(working))
    return {name: statistics.fmean(found) for name, found in shares.items()}


def drawn(experiment: Experiment, multiprocess: bool) -> Iterator[Plant]:
    known, draw = eager_cases(experiment), random.Random(SEED)
    seconds = shards.expected(list(known), shards.durations(experiment.env.project.suite))
    cases = [case for case in known if case.multiprocess == multiprocess]
    if multiprocess:
        cases = [c for c in cases if any(f.endswith(ROLLOUT) for f in known[c].timed)]
        cases = [case for case in cases if "startup" not in case.module]
    for case in (c for c in draw.sample(cases, len(cases)) if seconds[c] <= MOST_SECONDS):
        if multiprocess:
            shares = shares_in_workers(experiment, case)
        else:
            shares = {name: percent / 100 for name, percent in known[case].shares.items()}
        large = [f for f in sorted(shares) if shares[f] >= LEAST_SHARE and is_plain(experiment, f)]
        if large:
            function = draw.choice(large)
            others = sorted(known[case].timed - {function})
            plain = (f for f in draw.sample(others, len(others)) if is_plain(experiment, f))
            yield Plant(case, function, shares[function], list(itertools.islice(plain, DECOYS)))
