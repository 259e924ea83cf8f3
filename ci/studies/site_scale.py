"""Publishes made-up results of 1,030 cases, and prints what that costs."""

import json
import math
import random
import tempfile
from pathlib import Path

from torchrl_asv.calibration import trials
from torchrl_asv.git.command import git
from torchrl_asv.history.cells import Cell, Reference
from torchrl_asv.history.record import BENCHMARKS, BenchmarkList, Record, Row
from torchrl_asv.history.store import Store
from torchrl_asv.project import config, layout

from .stored_history import listed_changes

FAMILIES, VALUES = 103, [str(number) for number in range(10)]
NOISE, STEP, STEP_CHANCE = 0.012, 1.15, 0.001
# What the first view fetches.
ENTRY_FILES = (
    "index.html",
    "*.ico",
    "entry/*.js",
    "entry/*.css",
    "entry/site.json",
    "entry/overview-0.json",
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
    git(folder, "fast-import", "--quiet", feed=stream)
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


def study(commits: int) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        project = Path(temporary)
        planted = fill(Store(project / layout.RESULTS), repository(project / "rl", commits))
        contents = config.contents("rl", layout.INSTALLED_SUITE)
        (project / config.NAME).write_text(json.dumps(contents))
        (project / ".asv/npm").symlink_to(layout.state_folder("npm"))
        log = layout.state_folder("logs") / "site-study.log"
        cost = trials.run(trials.Trial(["publish"]), project, log)
        site = project / ".asv/html"
        size = sum(path.stat().st_size for name in ENTRY_FILES for path in site.glob(name))
        print(f"{cost.seconds:.0f} s and {cost.memory / 1e6:.0f} MB, at the peak")
        print(f"The entry page takes {size / 1e3:.0f} kB")
        print(f"{len(list(listed_changes(project)))} steps are listed, of {planted} planted")
