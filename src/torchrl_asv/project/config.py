"""Writes the asv.conf.json of `torchrl-asv init`."""

import json
from pathlib import Path

from ..git.repository import URL, Repository
from ..support.errors import Error
from . import layout

NAME = "asv.conf.json"


def contents(repo: str, benchmark_dir: str) -> dict[str, object]:
    return {
        "version": 1,
        "project": "torchrl",
        "project_url": "https://github.com/pytorch/rl",
        "repo": repo,
        "branches": ["main"],
        "plugins": [".torchrl_asv.plugin"],
        "environment_type": "torchrl",
        "benchmark_dir": benchmark_dir,
        "env_dir": ".asv/env",
        "results_dir": layout.RESULTS.as_posix(),
        "html_dir": ".asv/html",
    }


def init(repo: str | None) -> str:
    """Write the config in the working folder, and return the repository that it names."""
    if repo is None:
        in_checkout = Path("torchrl/__init__.py").is_file() and Path(".git").exists()
        repo = "." if in_checkout else layout.BUILT_IN_HISTORY
    elif not URL.match(repo):
        Repository(Path(repo).expanduser().resolve())
    text = json.dumps(contents(repo, layout.INSTALLED_SUITE), indent=4) + "\n"
    for existing in (Path(NAME), Path(f"{NAME}c")):
        if existing.exists() and existing.read_text() != text:
            raise Error(
                f"{existing.absolute()} exists and differs. Edit it, or move it away first."
            )
    Path(NAME).write_text(text)
    return repo
