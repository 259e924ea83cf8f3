"""Publishes made-up results of 1,030 cases over more and more commits, and prints what that costs.

Usage: site_scale.py [COMMITS...]
"""

import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from torchrl_asv.calibration import trials
from torchrl_asv.git.command import git
from torchrl_asv.history.cells import Cell, Reference
from torchrl_asv.history.record import BENCHMARKS, BenchmarkList, Record, Row
from torchrl_asv.history.store import Store
from torchrl_asv.project import config, layout
from torchrl_asv.support.program import run_program

FAMILIES, VALUES = 103, [str(number) for number in range(10)]
NOISE, STEP, STEP_CHANCE = 0.012, 1.15, 0.001
# What the first view fetches.
ENTRY_FILES = (
    "index.html",
    "*.ico",
    "entry/*.js",
    "entry/*.css",
    "entry/site.json",
    "entry/slow-0.json",
)


def repository(folder: Path, length: int) -> list[str]:
    git(folder.parent, "init", "--quiet", "--initial-branch=main", folder)
    stream = "".join(
        f"commit refs/heads/main\ncommitter x <> {1_700_000_000 + 3600 * number} +0000\n"
        f"data <<END\nChange {number} (#{number})\nEND\n"
        f"M 644 inline torchrl/__init__.py\ndata <<END\n# {number}\nEND\n"
        for number in range(length)
    )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream.encode(), check=True)
    return git(folder, "rev-list", "--reverse", "main").split()


def fill(store: Store, hashes: list[str]) -> int:
    """Returns the number of steps that it planted."""
    generator, steps = random.Random(0), 0
    facts = {"params": [VALUES], "version": "1"}
    names = [f"area.Work{number}.time_call" for number in range(FAMILIES)]
    about = facts | {"param_names": ["size"], "type": "time", "unit": "seconds", "code": ""}
    store.write(
        store.root / BENCHMARKS, BenchmarkList(rows={n: Row(about | {"name": n}) for n in names})
    )
    levels = {name: dict.fromkeys(VALUES, 0.001) for name in names}
    for commit in hashes:
        header = {"commit_hash": commit, "env_name": "env", "date": 0, "requirements": {}}
        record = Record(header | {"params": {"machine": "box"}}, {"tensordict": "0.15.7"})
        for name in names:
            row = record.rows[name] = Row(facts, {})
            for value in VALUES:
                if commit != hashes[0] and generator.random() < STEP_CHANCE:
                    levels[name][value] *= STEP ** generator.choice([-1, 1])
                    steps += 1
                seconds = levels[name][value] * math.exp(generator.gauss(0, NOISE))
                row.cells[value,] = Cell(
                    result=seconds,
                    stats_ci_99_a=seconds / 1.04,
                    stats_ci_99_b=seconds * 1.04,
                    reference=Reference(hashes[0], "0.15.7", 0.001),
                    raw=seconds,
                    pairs=2,
                )
        store.add(record)
    return steps


def main() -> None:
    rows = ["| Commits | Seconds | Peak memory, MB | Entry page, kB | Steps planted | Listed |"]
    rows.append("|--:|--:|--:|--:|--:|--:|")
    for length in map(int, sys.argv[1:] or ["750", "1500", "3000"]):
        with tempfile.TemporaryDirectory() as temporary:
            project = Path(temporary)
            planted = fill(Store(project / layout.RESULTS), repository(project / "rl", length))
            (project / config.NAME).write_text(
                json.dumps(config.contents("rl", layout.INSTALLED_SUITE))
            )
            (project / ".asv/npm").symlink_to(layout.state_folder("npm"))
            log = project / "publish.log"
            cost = trials.watch(project, ["publish"], {"TORCHRL_REPO": ""}, False, log)
            if cost["status"]:
                sys.exit(log.read_text())
            site = project / ".asv/html"
            size = sum(path.stat().st_size for name in ENTRY_FILES for path in site.glob(name))
            pages = (json.loads(path.read_text()) for path in site.glob("entry/changes-*.json"))
            listed = sum(len(entry["cases"]) for page in pages for entry in page)
        figures = (length, cost["seconds"], cost["memory"] / 1e6, size / 1e3, planted, listed)
        rows.append(f"| {' | '.join(f'{figure:,.0f}' for figure in figures)} |")
    print("\n".join(rows))


if __name__ == "__main__":
    raise SystemExit(run_program("site_scale.py", main))
