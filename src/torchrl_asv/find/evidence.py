"""A search's evidence, from the sampler. It asks for a pair only when it needs one."""

import math
import statistics
from collections.abc import Callable

from ..bisection.evidence import Fault, Point, Problem, UnusableError
from ..builds.builder import Build
from ..engine.outcomes import MachineFaultError
from ..engine.policies import Judge, UntilCount, UntilDecided
from ..engine.sampler import Executor, Measurement, Policy, sample
from ..stats.rule import Judgement, Rule, Verdict
from ..suite.tasks import Task
from ..support.errors import Error, MachineError

# Any span that was compared may get a verdict, so all share the error rate: both halves, at each of
# ten levels, for two steps.
VERDICTS = 40


class PairedEvidence:
    def __init__(
        self,
        executor: Executor,
        build: Callable[[Point], Build | Problem],
        task: Task,
        wanted: Verdict,
        cases: int = 1,
    ) -> None:
        """`cases` is the number of cases that this one was chosen from."""
        self.task = task
        self.wanted = wanted
        self.executor = executor
        self._make = build
        self._judge = Judge(Rule(max(cases, VERDICTS)))
        self._builds: dict[Point, Build | Problem] = {}
        # By the Build's name, which identical Builds share. None where the case has run.
        self._problems: dict[str, Problem | None] = {}
        self._measurements: dict[tuple[str, str], Measurement] = {}
        self._decided: dict[Measurement, Judgement] = {}

    @property
    def unusable(self) -> dict[int, Problem]:
        tried = sorted(point for point in self._builds if isinstance(point, int))
        return {commit: problem for commit in tried if (problem := self.problem(commit))}

    @property
    def tries(self) -> int:
        return sum(measurement.tries for measurement in self._measurements.values())

    def problem(self, point: Point) -> Problem | None:
        """What is known against the point, once it is built."""
        if point not in self._builds:
            self._builds[point] = self._make(point)
        build = self._builds[point]
        return build if isinstance(build, Problem) else self._problems.get(build.name)

    def try_out(self, point: Point) -> Problem | None:
        if not self.problem(point) and self._build(point).name not in self._problems:
            self._sample(point, point, UntilCount(self._judge))
        return self.problem(point)

    def identical(self, one: Point, other: Point) -> bool:
        usable = not (self.problem(one) or self.problem(other))
        return usable and self._build(one).name == self._build(other).name

    def measurement(self, base: Point, head: Point, policy: Policy | None = None) -> Measurement:
        measurement = self._sample(base, head, policy or UntilCount(self._judge))
        if measurement.problems:
            raise UnusableError
        return measurement

    def judge(self, base: Point, head: Point, least: int) -> Judgement:
        return self._judge(self.measurement(base, head, UntilCount(self._judge, least)))

    def decide(self, base: Point, head: Point) -> Judgement:
        if self.identical(base, head):
            return Judgement(Verdict.SAME, 1, 1, 1)
        measurement = self.measurement(base, head)
        if measurement not in self._decided:
            policy = UntilDecided(self._judge, case_seconds=math.inf, run_seconds=0)
            self._decided[measurement] = self.measurement(base, head, policy).judgement
        return self._decided[measurement]

    def difference(self, base: Point, head: Point) -> float:
        rise = statistics.fmean(p.head - p.base for p in self.measurement(base, head).pairs)
        return -rise if self.task.higher_is_better else rise

    def _build(self, point: Point) -> Build:
        problem, build = self.problem(point), self._builds[point]
        if problem or isinstance(build, Problem):
            raise UnusableError
        return build

    def _sample(self, base: Point, head: Point, policy: Policy) -> Measurement:
        self.problem(head)
        old, new = builds = self._build(base), self._build(head)
        measurement = self._measurements.setdefault((old.name, new.name), Measurement(self.task))
        for outcome in sample(self.executor, builds, [measurement], policy):
            if outcome.pair:
                self._problems |= {old.name: None, new.name: None}
        for side, error in enumerate(measurement.problems or ()):
            build = builds[side]
            if any(isinstance(f.problems[side], MachineFaultError) for f in measurement.failures):
                raise MachineError(f"The case did not run on {build.commit.label}: {error}")
            if error and self._problems.get(build.name, error) is None:
                raise Error(
                    f"The case ran on a commit and now {error.verb} on it: {error}."
                    " A search needs a case that runs every time."
                )
            if error or old.name != new.name:
                problem = Problem(Fault(error.verb), str(error)) if error else None
                self._problems[build.name] = problem
        return measurement
