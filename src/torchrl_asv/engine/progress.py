"""Runs the sampler to its end, and shows each running case with its estimate so far.

It gives no estimate of the time left, since one close call can take as long as all other cases.
"""

from collections.abc import Callable, Sequence

from ..builds.builder import Build
from ..suite.tasks import Reading
from ..support.console import count, say, size
from ..support.progress import Progress
from .sampler import Executor, Measurement, Policy, sample

PHASES = {
    Reading.RESULTS: "Comparing results",
    Reading.GLANCE: "Trying a large input",
    Reading.ONE_CALL: "Running once",
}


def measure(
    executor: Executor,
    builds: Sequence[Build],
    measurements: Sequence[Measurement],
    policy: Policy,
    announce: Callable[[Measurement], str] = lambda _: "",
) -> None:
    """`announce` gives the line to print, if any, when a case has had its last pair."""
    left = list(measurements)
    with Progress(announced=True) as progress:
        _show(progress, left)
        for _ in sample(executor, builds, measurements, policy):
            for finished in [each for each in left if each.finished]:
                left.remove(finished)
                if line := announce(finished):
                    say(line)
            _show(progress, left)


def estimate(measurement: Measurement) -> str:
    """As in "1.20x slower". Empty where its pairs give no ratio."""
    task, judgement = measurement.task, measurement.judgement
    if task.row and measurement.pairs:
        judgement = task.row.plain(judgement.verdict, measurement.pairs)
    if not judgement.ratio or task.reading in PHASES:
        return ""
    if task.unit == "seconds":
        return size(judgement.ratio)
    return size(judgement.ratio, ("higher", "lower"))


def _show(progress: Progress, left: Sequence[Measurement]) -> None:
    """The case that has had the most pairs comes first, since it keeps the run waiting."""
    if left:
        phase = PHASES.get(left[0].task.reading, "Measuring")
        ordered = sorted(left, key=lambda each: -len(each.pairs))
        progress.show(f"{phase}, {count(len(left), 'case')} to go", map(_row, ordered))


def _row(measurement: Measurement) -> str:
    task, pairs = measurement.task, count(len(measurement.pairs), "pair")
    name = f"`{task.measure}` of {task.case.name}" if task.measure else task.case.name
    if so_far := estimate(measurement):
        return f"about {so_far} after {pairs}: {name}"
    return f"{pairs if measurement.pairs else 'no pair yet'}: {name}"
