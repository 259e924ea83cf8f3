"""asv's own measuring commands, on our Builds and with our choice of cases."""

import re
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from asv import environment
from asv.machine import Machine

from ..comparison.sides import build_both
from ..engine.context import RunContext
from ..git.revisions import Ends
from ..project import machine
from ..project.project import Project
from ..report import files
from ..support.errors import Error
from .environment import TorchRLEnvironment, asv_config

Original = Callable[[Any, Any], int | None]


def run(name: str, original: Original, project: Project, args: Any) -> int | None:
    conf = asv_config(project)
    with project.exclusive(), patch.object(Machine, "load", load_machine):
        if name in ("setup", "check"):
            status = original(conf, args)
            return status if name == "check" else 0  # that of `setup` would make asv exit 1
        _choose(name, project, args)
        if name in ("continuous", "find"):
            files.retire()
        if name != "continuous":
            return original(conf, args)
        head = project.repository.commit(args.branch)
        ends = Ends(project.repository.commit(args.base or f"{head.hash}^"), head, [])
        found = list(environment.get_environments(conf, args.env_spec))
        for env in found:
            if isinstance(env, TorchRLEnvironment):
                env.builds |= {b.commit.hash: b for b in build_both(RunContext(env.ours), ends)}
        with patch.object(environment, "get_environments", lambda *_: found):
            return original(conf, args)


def load_machine(machine_name: str | None = None, **_: Any) -> Machine:
    loaded = Machine()
    vars(loaded).update(machine.describe(machine_name))
    return loaded


def _choose(name: str, project: Project, args: Any) -> None:
    """Choose cases by our rules, and restate the choice in asv's terms."""
    argument = "benchmark" if name == "profile" else "bench"
    patterns = getattr(args, argument) or []
    if patterns == ["just-discover"]:
        return
    cases = project.choose([patterns] if isinstance(patterns, str) else patterns)
    exact = [f"^{re.escape(case.name)}$" for case in cases]
    if name in ("run", "continuous"):
        args.bench = exact
    elif (families := sorted({case.family for case in cases}))[1:]:
        raise Error(f"{patterns!r} matches several benchmarks. Name one: {', '.join(families)}")
    else:
        setattr(args, argument, f"(?:{'|'.join(exact)})")
