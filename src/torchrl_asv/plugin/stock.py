"""asv's own measuring commands, on our Builds and with our choice of cases."""

import re
from argparse import Namespace
from collections.abc import Callable
from unittest.mock import patch

from asv import environment
from asv.config import Config
from asv.machine import Machine

from ..commands.profile import require_one_benchmark
from ..comparison.sides import build_both
from ..engine.context import RunContext
from ..git.revisions import Ends
from ..project import machine
from ..project.project import Project
from ..report import files
from .environment import TorchRLEnvironment, asv_config

Original = Callable[[Config, Namespace], int | None]


def run(name: str, original: Original, project: Project, args: Namespace) -> int | None:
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


def load_machine(machine_name: str | None = None, **_: object) -> Machine:
    loaded = Machine()
    vars(loaded).update(machine.describe(machine_name))
    return loaded


def _choose(name: str, project: Project, args: Namespace) -> None:
    """Choose cases by our rules, and restate the choice in asv's terms."""
    argument = "benchmark" if name == "profile" else "bench"
    patterns = getattr(args, argument) or []
    if patterns == ["just-discover"]:
        return
    cases = project.choose([patterns] if isinstance(patterns, str) else patterns)
    exact = [f"^{re.escape(case.name)}$" for case in cases]
    if name in ("run", "continuous"):
        args.bench = exact
    else:
        require_one_benchmark(patterns, cases)
        setattr(args, argument, f"(?:{'|'.join(exact)})")
