"""Runs one of the studies behind docs/measurements.md. Those that measure resume if interrupted."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from studies import (
    branches,
    causes,
    costs,
    far_effects,
    harmless,
    histories,
    kinds_of_change,
    misses,
    search,
    site_scale,
    slowdowns,
    speed,
    stored_history,
    unseen,
)
from studies.planted import ALARM, ALL_SLOWER, BLAMED, EXIT_1, NAMED_FIRST, Planted

from torchrl_asv.support.program import run_program


@dataclass(frozen=True)
class Study:
    name: str
    # It gets N, and prints the result. A planted study makes the first N of its trials.
    run: Callable[[int], None]
    size: int
    about: str


def error_rates(runs: int) -> None:
    script = Path(__file__).with_name("studies") / "simulate.py"
    subprocess.run([sys.executable, script, str(runs)], check=True)


STUDIES = (
    Study("alarms", Planted(harmless.comment, ALARM), 100, "a comment, on 3 to 10 cases"),
    Study("harmless", Planted(harmless.edit, ALARM), 40, "an edit without cost, on up to 5 cases"),
    Study("twins", Planted(harmless.twins, ALARM), 40, "`versus` of a case and itself"),
    Study("sizes", Planted(slowdowns.sizes, ALL_SLOWER), 3, "10, 5 and 3 percent in 20 functions"),
    Study("siblings", Planted(slowdowns.siblings, ALL_SLOWER), 5, "4 slower `StepMdp` cases of 32"),
    Study("workers", Planted(slowdowns.workers, ALL_SLOWER), 10, "slower workers of a collector"),
    Study("costs", Planted(costs.cost, EXIT_1), 27, "nine costs that a warm loop hides"),
    Study("causes", Planted(causes.cause, NAMED_FIRST), 20, "one slower function of three edited"),
    Study("changes", Planted(kinds_of_change.change, EXIT_1), 12, "each kind of change; no flags"),
    Study("far", Planted(far_effects.far_effect, EXIT_1), 25, "cheap statements with far effects"),
    Study("unseen", Planted(unseen.unseen, EXIT_1), 12, "costs at size or at the end; no flags"),
    Study("reported", Planted(unseen.reported, EXIT_1), 6, "faults like some of public reports"),
    Study("branches", Planted(branches.slower, EXIT_1), 20, "1 ms where only tests go; on a clone"),
    Study("branches-harmless", Planted(branches.harmless, ALARM), 20, "no cost in such a branch"),
    Study("search", Planted(search.search, BLAMED), 13, "`asv find`, with a step or without"),
    Study("misses", misses.study, 300, "the cases chosen for N functions, against a fresh trace"),
    Study("history", stored_history.study, 20, "N commits, stored under changing load"),
    Study("error-rates", error_rates, 1000, "N simulated comparisons for each figure"),
    Study("series", histories.study, 1000, "N simulated series for each figure"),
    Study("site", site_scale.study, 750, "publishing made-up results of N commits"),
)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.set_defaults(run=lambda _: parser.print_help())
    names = parser.add_subparsers(metavar="NAME")
    for study in STUDIES:
        own = names.add_parser(study.name, help=f"{study.about} (N: {study.size})")
        own.add_argument("size", metavar="N", nargs="?", type=positive, default=study.size)
        own.set_defaults(run=lambda args, study=study: study.run(args.size))
    speed.add_arguments(names.add_parser("speed", help="real commits, against another release"))
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    raise SystemExit(run_program("study.py", main))
