"""A study that plants a commit for each trial, runs a command on it, and counts the answers."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scipy.stats import binomtest
from tabulate import tabulate

from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.records import Record
from torchrl_asv.calibration.trials import Trial
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.selection import footprints
from torchrl_asv.stats.rule import CHANGES
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.errors import NO_ANSWER


@dataclass(frozen=True)
class Tally:
    title: str
    counts: Callable[[Record], bool]


@dataclass(frozen=True)
class Planted:
    # It gets the trial's number, from 0, which decides all that it draws.
    plant: Callable[[Experiment, int], Trial]
    tally: Tally

    def __call__(self, size: int) -> None:
        experiment = open_experiment(self.plant.__name__)
        experiment.prebuild(experiment.base.hash, experiment.base.hash)
        print(_table(records_of(experiment, self.plant, size), self.tally))


def open_experiment(name: str) -> Experiment:
    return Experiment(one_environment(Project(config.load())), f"studies/{name}")


def records_of(
    experiment: Experiment, plant: Callable[[Experiment, int], Trial], size: int
) -> list[Record]:
    """Those of the first trials. It makes the missing ones."""
    numbers = {f"trial-{number}": number for number in range(size)}
    experiment.make(numbers, lambda name: experiment.run(name, plant(experiment, numbers[name])))
    made = experiment.made()
    return [made[name] for name in numbers]


def timed_cases(experiment: Experiment) -> dict[Case, footprints.Footprint]:
    """With the functions that each runs, by the shipped map."""
    project = experiment.env.project
    known = footprints.read(project.suite_folder / footprints.SHIPPED)
    return {c: known[c.name] for c in project.runnable() if c.timed and c.name in known}


def eager_cases(experiment: Experiment) -> dict[Case, footprints.Footprint]:
    known = timed_cases(experiment).items()
    return {case: found for case, found in known if not (case.compiles or found.skipped)}


def _raises_alarm(record: Record) -> bool:
    """Any change that is reported, for better or worse."""
    rows = [*record.cases, *record.rows]
    verdicts = [row.verdict for row in rows]
    verdicts += [measure.verdict for row in rows for measure in row.measures.values()]
    differ = any(row.results == "differ" for row in rows)
    return differ or any(verdict in CHANGES for verdict in verdicts)


def _all_slower(record: Record) -> bool:
    return all(record.case(name).verdict == "slower" for name in record.expected)


def _named_first(record: Record) -> bool:
    suspects = [each for case in record.cases if case.why for each in case.why.functions]
    return [f"{first.file}::{first.function}" for first in suspects[:1]] == record.expected


def _blamed(record: Record) -> bool:
    commits = [commit for culprit in record.culprits for commit in culprit.commits]
    return commits == record.expected and record.status != NO_ANSWER


ALARM = Tally("False alarm", _raises_alarm)
ALL_SLOWER = Tally("All found", _all_slower)
NAMED_FIRST = Tally("Named first", _named_first)
BLAMED = Tally("Right", _blamed)
EXIT_1 = Tally("Exit 1", lambda record: record.status == 1)


def _worse_measures(record: Record) -> list[str]:
    return [
        name
        for case in record.cases
        for name, measure in case.measures.items()
        if measure.verdict in ("slower", "broken") and not measure.follows_time
    ]


def _counted(words: Iterable[object]) -> str:
    return ", ".join(f"{number} {word}" for word, number in Counter(words).most_common())


def _table(records: list[Record], tally: Tally) -> str:
    rows = [
        {
            "Trial": number,
            "Plant": record.label,
            tally.title: "yes" if tally.counts(record) else "no",
            "Seconds": round(record.seconds),
            "Worse measures": _counted(_worse_measures(record)),
            "Highest ratio": max((case.ratio for case in record.cases if case.ratio), default=None),
            "Headline": record.summary,
        }
        for number, record in enumerate(records)
    ]
    counted = sum(map(tally.counts, records))
    low, high = binomtest(counted, len(records)).proportion_ci()
    totals = {
        tally.title: f"{counted} of {len(records)}; 95% interval {low:.1%} to {high:.1%}",
        "Exit statuses": _counted(f"exit {record.status}" for record in records),
        "Verdicts": _counted(c.verdict for record in records for c in record.cases + record.rows),
        "Median time": f"{statistics.median(record.seconds for record in records):.0f} s",
        "Peak memory": f"{max(record.memory for record in records) / 1e9:.1f} GB",
    }
    table = tabulate(rows, "keys", "github", floatfmt=".2f")
    return f"{table}\n\n{tabulate(totals.items(), tablefmt='plain')}"
