"""The fields with which asv names the commit, machine and environment of a result file."""

from typing import Any

from ..git.repository import Commit
from ..project.environment import Environment


def header(commit: Commit, env: Environment, machine: str) -> dict[str, Any]:
    return {
        "commit_hash": commit.hash,
        "env_name": env.name,
        "date": commit.timestamp * 1000,
        # asv splits its graphs by these, so the kernel and the processor stay out of them.
        "params": {"machine": machine, "python": env.python, **env.requirements},
        "python": env.python,
        "requirements": env.requirements,
        "env_vars": env.series_variables,
        "durations": {},
    }
