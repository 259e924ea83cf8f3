"""`asv find`: a bisection by paired comparisons, and its report."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from ..builds.builder import Build
from ..builds.cost import BuildCost
from ..changes.change import edits
from ..engine.executor import ProcessExecutor
from ..engine.journal import Journal
from ..engine.launch import Launch
from ..engine.outcomes import NotMeasuredError, Outcome, describe
from ..engine.policies import Judge, UntilDecided
from ..engine.probes import Probes
from ..engine.progress import measure
from ..engine.sampler import Measurement
from ..git import revisions
from ..history import analysis
from ..history.store import Store
from ..project import layout, machine
from ..report import files, search
from ..report.model import Culprit, LogEntry, SearchReport, SteppedOver
from ..search.bisect import Search, Span, Step
from ..search.blame import Blame, Package, share_out
from ..search.evidence import Fault, Point, Problem, sign
from ..stats.rule import Judgement, Rule, Verdict
from ..suite.cases import OWN, Case
from ..support.clock import clock
from ..support.console import count, say, show_output
from ..support.errors import BuildError, Error, MachineError
from ..support.hashing import digest
from ..support.progress import Progress
from . import find_tensordict, own_cases, reporting
from .affected import Survey

LISTED_COMMITS = 10
SPARE_SERVERS = 16


@dataclass(frozen=True)
class Request:
    range: str
    pattern: str
    wanted: Verdict = Verdict.SLOWER
    machine: str | None = None
    show_output: bool = False


def find(launch: Launch, request: Request) -> int:
    project = launch.project
    cases = own_cases.of_suite(project, [request.pattern])
    with project.exclusive(), contextlib.ExitStack() as stack:
        files.retire()
        say(f"Repository {project.repository.location}")
        if all(case.set == OWN for case in cases):
            last = revisions.search_range(project.repository, request.range).commits[-1]
            build = launch.environment.builder.build(last)
            cases += own_cases.of_head(launch, build, [request.pattern], cases)
        bisection = stack.enter_context(bisecting(launch, request, cases))
        try:
            report = bisection.run()
        except KeyboardInterrupt:
            raise Error("Interrupted. The same command resumes the search.") from None
        except Error as error:
            if not isinstance(error, MachineError):
                bisection.journal.discard()  # replaying it would only end in the same error
            raise
        status = files.present(report, search.sections)
        bisection.journal.discard()
        return status


@contextlib.contextmanager
def bisecting(launch: Launch, request: Request, cases: Sequence[Case]) -> Iterator["Bisection"]:
    with (
        ProcessExecutor(launch, cases, spare=SPARE_SERVERS) as executor,
        launch.environment.builder.proving_with(executor.prover(cases, turns=1)),
    ):
        yield Bisection(executor, request, cases)


class Bisection:
    def __init__(self, executor: ProcessExecutor, request: Request, cases: Sequence[Case]) -> None:
        launch = executor.launch
        self._started, self._request, self._cases = clock.now(), request, cases
        self._range = revisions.search_range(launch.project.repository, request.range)
        commits = self._commits = self._range.commits
        for note in self._range.notes:
            say(note)
        self._builder, self._executor = launch.environment.builder, executor
        self._tensordict, self._notes = launch.project.tensordict_repository, list[str]()
        self._builds: dict[Point, Build | Problem] = {}
        versions = [(case.name, case.version) for case in cases]
        where = launch.environment.name, machine.describe(request.machine)["machine"]
        key = digest(commits[0].hash, commits[-1].hash, versions, request.wanted, where)
        self.journal = Journal(
            layout.state_folder("searches") / f"{key}.json", self._executor, self._show
        )
        say(f"Searching {count(len(commits) - 1, 'commit')} after {commits[0].label}")
        self._cost = BuildCost(self._builder, commits)
        if cost := self._cost.announcement():
            say(cost)

    def run(self) -> SearchReport:
        commits = self._commits
        case, notes, bounds = self._choose() if self._cases[1:] else (self._cases[0], [], [])
        say(f"Following {case.name}")
        probes, bisection = self._search(case)
        result = bisection.run()
        culprits = [self._culprit(probes, b) for s in result.steps for b in self._blames(probes, s)]
        if result.ends and result.ends[0]:
            notes.append(
                f"The first commit found to give a value is {commits[result.ends[0]].label}."
            )
        for low, high in result.doubts:
            span = f"{commits[low].revision}..{commits[high].revision}"
            notes.append(f"A further change in {span} is neither shown nor ruled out.")
        notes += [] if culprits else self._stored_steps(case)
        report = SearchReport(
            base=reporting.side(commits[0], self._built(0)),
            head=reporting.side(commits[-1], self._built(len(commits) - 1)),
            notes=self._range.notes + notes + self._notes,
            seconds=round(clock.now() - self._started, 1),
            case=case.name,
            upstream_ids=list(case.upstream_ids),
            overall=result.overall,
            measurements=probes.tries,
            builds=len({b.name for b in self._builds.values() if isinstance(b, Build)}),
            stepped_over=[
                SteppedOver(commits[index].hash, problem.fault, problem.reason)
                for index, problem in probes.unusable.items()
            ],
            culprits=culprits,
            **reporting.circumstances(self._executor, self._request.machine),
        )
        return search.concluded(report, self._request.wanted, bounds)

    def _stored_steps(self, case: Case) -> list[str]:
        """A change that was undone within the range does not show between its ends."""
        project, hashes = self._executor.launch.project, [c.hash for c in self._commits]
        store = Store(project.results)
        with contextlib.suppress(Error), store.locked():
            if records := [record for _, record in store.records(commits=hashes)]:
                worse = self._request.wanted == Verdict.SLOWER
                return [
                    f"The stored history has a {s.kind}{f' of {s.ratio:.3f}x' if s.ratio else ''}"
                    f" at {s.span[1].hash[:8]}, which the ends do not show. Try: {s.command()}"
                    for s in analysis.analyse(project, store, set(hashes), records).shifts
                    if s.case == case.name and s.worse == worse
                ][:LISTED_COMMITS]
        return []

    def _search(self, case: Case) -> tuple[Probes, Search]:
        probes = Probes(self.journal, self._build, case, self._request.wanted, len(self._cases))
        last, likely = len(self._commits) - 1, partial(self._reaching, case)
        return probes, Search(probes, last, likely, self._cost.is_cheap)

    def _reaching(self, case: Case, ends: Span) -> set[int]:
        """The commits whose edits meet what the case runs at either end."""
        changing = {place for place in self._range.change_source if ends[0] < place <= ends[1]}
        if len(changing) <= 1:
            return changing
        survey, functions = Survey(self._executor.launch, [case]), set[str]()
        for build in filter(None, map(self._built, ends)):
            with survey.footprints(build) as known:
                known.renew([case])
            if not (footprint := known.current(case)):
                return changing
            functions |= footprint.functions
        found, source = set(), lru_cache(2)(lambda place: survey.source(self._commits[place]))
        with Progress() as progress:
            for done, place in enumerate(sorted(changing)):
                progress.show(f"Reading the edits of commit {done + 1} of {len(changing)}")
                changed = edits(source(place - 1), source(place), among=functions)
                if any(edit.doubt or edit.reaches & functions for edit in changed):
                    found.add(place)
        say(f"{len(found)} of {count(ends[1] - ends[0], 'commit')} can reach the case")
        return found

    def _build(self, point: Point) -> Build | Problem:
        if point not in self._builds:
            try:
                if isinstance(point, int):
                    build = self._builder.build(self._commits[point])
                else:
                    build = self._builder.crossed(*filter(None, map(self._built, point)))
                self._builds[point] = build
            except BuildError as error:
                say(str(error))
                self._builds[point] = Problem(Fault.BUILD, " ".join(str(error).splitlines()))
        return self._builds[point]

    def _built(self, point: Point) -> Build | None:
        return build if isinstance(build := self._build(point), Build) else None

    def _blames(self, probes: Probes, step: Step) -> list[Blame]:
        old, new = map(self._built, step.span)
        if old and new and old.tensordict != new.tensordict:
            return share_out(probes, step)
        return [Blame(step, Package.TORCHRL, *step.span)]

    def _culprit(self, probes: Probes, blame: Blame) -> Culprit:
        case, (low, high), why = probes.case, blame.step.span, None
        blamed = [] if blame.package == Package.TENSORDICT else self._commits[low + 1 : high + 1]
        sides = [self._built(point) for point in (blame.base, blame.head)]
        if problem := probes.problem(high):
            measurement = Measurement(case, judgement=Judgement(Verdict.BROKEN))
        else:
            measurement = probes.measurement(blame.base, blame.head)
            judgement = probes.decide(blame.base, blame.head)
            measurement = dataclasses.replace(measurement, judgement=judgement)
            say("Profiling both sides of the step")
            try:
                servers = self._executor.servers(list(filter(None, sides)), [case], 0)
                why = reporting.why(case, servers.explain(case, sign(probes.wanted)))
            except NotMeasuredError as error:
                say(f"No profile: {error}")
        return Culprit(
            commits=[commit.hash for commit in blamed],
            kind=blame.step.kind,
            package=blame.package,
            after=self._commits[low].hash,
            until=self._commits[high].hash,
            tensordict=[str(build.tensordict) if build else None for build in sides],
            reason=f"{problem.fault}: {problem.reason}" if problem else "",
            log=[LogEntry(commit.hash, **commit.about) for commit in blamed[:LISTED_COMMITS]],
            tensordict_commits=self._in_tensordict(probes, blame),
            why=why,
            **reporting.values(measurement),
        )

    def _in_tensordict(self, probes: Probes, blame: Blame) -> list[LogEntry]:
        old, new = self._built(blame.base), self._built(blame.head)
        if blame.package != Package.TENSORDICT or not (old and new):
            return []
        if not self._tensordict:
            self._notes.append(
                "To find tensordict's commit, set TORCHRL_ASV_TENSORDICT_REPO to a clone."
            )
            return []
        make = partial(Probes, self.journal, case=probes.case, wanted=probes.wanted)
        try:
            found = find_tensordict.search(self._tensordict, self._builder, (old, new), make)
        except MachineError:
            raise
        except Error as error:
            self._notes.append(f"tensordict's commits could not be searched: {error}")
            return []
        self._notes += ["No commit of tensordict's clone shows that change."] * (not found)
        return [LogEntry(commit.hash, **commit.about) for commit in found]

    def _choose(self) -> tuple[Case, list[str], list[float]]:
        """Of a family, the case that changed most between the ends; notes; the others' bounds."""
        cases, wanted = self._cases, self._request.wanted
        found = self._compare((0, len(self._commits) - 1))
        broken = [m.case for m in found if m.broken]
        if not any(m.pairs for m in found):
            found = self._compare(self._search((broken or cases)[0])[1].working_ends())
        measured = [m for m in found if m.pairs and m.case not in broken]

        def change(measurement: Measurement) -> tuple[bool, float]:
            judgement = measurement.judgement.as_cost()
            shown = judgement.verdict == wanted
            if judgement.ratio is None:  # from or to zero
                return shown, math.inf if shown else 0
            return shown, sign(wanted) * math.log(judgement.ratio)

        best = max(measured, key=change, default=None)
        if best and (change(best)[0] or not broken):
            case, why = best.case, "changed most between the ends"
        else:
            case, why = (broken[0], "breaks") if broken else (cases[0], "comes first")
        notes = [f"Of {count(len(cases), 'case')}, the search follows {case.name}, which {why}."]
        notes += [
            f"Not compared, so name it alone to search it: {m.case.name}: {describe(m.problems)}"
            for m in found
            if m.problems and m.case != case
        ]
        costs = [measurement.judgement.as_cost() for measurement in measured]
        bounds = [cost.high if sign(wanted) > 0 else cost.low for cost in costs]
        return case, notes, list(filter(None, bounds))

    def _compare(self, ends: Span | None) -> list[Measurement]:
        old, new = map(self._built, ends) if ends else (None, None)
        if not (old and new) or old.name == new.name:
            return []
        say(f"Comparing {count(len(self._cases), 'case')} between the ends")
        measurements = [Measurement(case) for case in self._cases]
        measure(
            self.journal, (old, new), measurements, UntilDecided(Judge(Rule(len(measurements))))
        )
        return measurements

    def _show(self, builds: Sequence[Build], outcome: Outcome) -> None:
        for build, problem, output in zip(builds, outcome.problems, outcome.outputs, strict=True):
            if self._request.show_output:
                show_output(outcome.case.name, build.commit.label, output)
            if problem:
                say(f"  {build.commit.label} {problem.verb}: {problem}")
        if pair := outcome.pair:
            differ = builds[0].tensordict != builds[1].tensordict
            old, new = (
                b.commit.hash[:8] + f" (tensordict {b.tensordict})" * differ for b in builds
            )
            size = (
                f"{pair.head / pair.base:.3f}x"
                if pair.base > 0
                else f"{pair.base:g} to {pair.head:g}"
            )
            say(f"  {old} to {new}, pair {outcome.turn + 1}: {size}")
