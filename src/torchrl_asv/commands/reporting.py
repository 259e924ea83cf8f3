"""From what was built and measured to the parts of a report."""

import dataclasses
import math
import statistics
from typing import Any

from ..builds.builder import Build
from ..engine.executor import ProcessExecutor
from ..engine.sampler import Measurement
from ..git.repository import Commit
from ..project import machine
from ..report.model import Side, Why
from ..stats.causes import Explanation
from ..suite.cases import Case


def side(commit: Commit, build: Build | None = None) -> Side:
    tensordict = str(build.tensordict) if build else None
    borrows = bool(build and build.borrows_tensordict)
    return Side(commit.hash, commit.label, commit.revision, tensordict, borrows)


def circumstances(executor: ProcessExecutor, machine_name: str | None) -> dict[str, Any]:
    project = executor.launch.project
    return {
        "machine": machine.describe(machine_name)["machine"],
        "repository": project.repository.location,
        "torch": executor.launch.environment.runtime.version("torch"),
        "device": project.settings.device,
        "variables": project.variables,
        "config": project.config_file,
        "hash_seeds": executor.hash_seeds,
    }


def values(measurement: Measurement) -> dict[str, Any]:
    """The fields of a report's row. Its two values agree with its ratio."""
    pairs, ratio = measurement.pairs, measurement.judgement.ratio
    base = head = None
    if pairs:
        base = statistics.median(pair.base for pair in pairs)
        head = statistics.median(pair.head for pair in pairs)
        if ratio and not math.isclose(head, base * ratio):  # two medians need not be of one pair
            head = base * ratio
    return dataclasses.asdict(measurement.judgement) | {
        "unit": measurement.case.benchmark["unit"],
        "base": base,
        "head": head,
        "pairs": len(pairs),
    }


def why(case: Case, found: Explanation) -> Why:
    return Why(found.python_calls, found.tensor_operations, found.suspects[:3], case.multiprocess)
