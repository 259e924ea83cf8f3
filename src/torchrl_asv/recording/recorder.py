"""Measures one commit for the history, and stores it in asv's format."""

import base64
import dataclasses
import math
import statistics
import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from asv.commands.run import Run

from ..builds import tensordicts
from ..builds.builder import Build
from ..engine import alone, policies, progress
from ..engine.context import RunContext
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import FailedError, MachineFaultError, NotMeasuredError
from ..engine.sampler import Measurement
from ..engine.server import Server
from ..git.ranges import Range
from ..git.repository import Commit
from ..history import references
from ..history.cells import Cell, Reference
from ..history.record import Record, Row
from ..history.series import StoredSeries
from ..history.store import Store
from ..project import layout, machine
from ..report import output
from ..report.wording import amount
from ..stats.rule import Rule
from ..suite.cases import Case
from ..suite.tasks import Task
from ..support.clock import clock
from ..support.console import count, say, show_output
from ..support.errors import BuildError, Error

QUICK = {"number": 1, "repeat": 1, "warmup_time": 0, "rounds": 1}
# A scheduled run tries a commit that does not build this often.
BUILD_ATTEMPTS = 3


@dataclass(frozen=True)
class Request:
    range: Range = field(default=Range(None))
    patterns: Sequence[str] = ()
    machine: str | None = None
    # Which stored things are not measured again: "successful" or "failed" cases, or "commits".
    skip: Collection[str] = ()
    # Whether a commit that did not build is tried again all the same.
    retry: bool = False
    quick: bool = False
    dry_run: bool = False
    profile: bool = False
    samples: bool = False
    show_output: bool = False
    durations: float | None = None


@dataclass
class _Draft:
    """What has been measured of one commit so far."""

    why: Mapping[Case, str] = field(default_factory=dict)
    cells: dict[Case, Cell] = field(default_factory=dict)
    # By benchmark.
    durations: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    profiles: dict[str, str] = field(default_factory=dict)


class Recorder:
    """Measures and stores in one environment."""

    def __init__(
        self, context: RunContext, request: Request, cases: list[Case], store: Store
    ) -> None:
        self.failures = 0
        quick = {**context.attributes, **QUICK}
        self._context = dataclasses.replace(context, attributes=quick) if request.quick else context
        self._request = request
        self.cases = cases
        self.store = store
        self._environment = context.environment
        self._host = machine.describe(request.machine)
        self.machine: str = self._host["machine"]
        self._draft = _Draft()
        self._bases: dict[tuple[str, str], Build] = {}
        # The pairs that started a series, by base and commit, until `measure` stores them.
        self._ahead: dict[tuple[str, str, Case], Measurement] = {}
        repository = context.project.repository
        self.stored = StoredSeries(store, self.machine, self._environment.name, repository)

    def wanted(self, commit: Commit, cases: Sequence[Case] | None = None) -> list[Case]:
        skip = self._request.skip
        cases = self.cases if cases is None else cases
        may_skip = skip or self._request.range.spec == "NEW"
        if not (may_skip and (record := self.stored.record(commit.hash))):
            return list(cases)
        if self._request.retry and record.about.get("builds", 0) >= BUILD_ATTEMPTS:
            return []
        if record.about.get("unfinished"):
            skip = skip if {"successful", "failed"} & {*skip} else ("successful", "failed")
        elif "commits" in skip:
            return []
        cells = self.stored.cells(record, cases)
        return [case for case in cases if case not in cells or self._state(cells[case]) not in skip]

    def _state(self, cell: Cell) -> str:
        if self._request.retry and 0 < (cell.builds or 0) < BUILD_ATTEMPTS:
            return "to be tried again"
        return "failed" if cell.state == "failed" else "successful"

    def measure(
        self,
        commit: Commit,
        cases: Sequence[Case],
        why: Mapping[Case, str] | None = None,
        **about: bool,
    ) -> Record | None:
        """What was finished is stored, whatever ends the measuring, with `why` and `about`."""
        self._draft = _Draft(why or {})
        build = None
        try:
            with ProcessExecutor(self._context, cases) as executor:
                builder = self._environment.builder
                try:
                    with builder.checking_imports_with(executor.import_check([], rounds=1)):
                        build = builder.build(commit)
                except BuildError as error:
                    self._unbuilt(commit, cases, error)
                else:
                    self._measure(executor, build, cases)
        except BaseException:
            about["unfinished"] = True
            raise
        finally:
            record = self._record(commit, build, **about)
            if record and not self._request.dry_run:
                self.keep(record)
        if self._request.durations:
            output.show(Run.format_durations(self._draft.durations, self._request.durations))
        return record

    def start_beside(self, base: Build, build: Build, cases: Sequence[Case]) -> None:
        """Starts series at `base` from its side of pairs, which then serve to measure `build`."""
        self._draft = _Draft()
        measurements = [Measurement(Task(case)) for case in cases]
        with ProcessExecutor(self._context, cases) as executor:
            progress.measure(executor, (base, build), measurements, self._policy(len(cases)))
        for done in (m for m in measurements if not m.problems):
            self._ahead[base.name, build.commit.hash, done.case] = done
            # It only sets the scale. The scatter of raw times would hide steps from `asv compare`.
            scale = statistics.median(pair.base for pair in done.pairs)
            samples = alone.Samples([scale] * len(done.pairs), 1, None, done.outputs[0])
            self._note_alone(done.case, samples, base, None)
        if record := self._record(base.commit, base):
            self.keep(record)

    def keep(self, record: Record) -> None:
        with self.store.writing():
            kept = self.store.add(record)
            self.store.commit(f"Measure {record.commit[:12]} on {record.machine}")
        if kept:
            results = f"{count(len(kept), 'result')} of {record.commit[:8]}"
            say(f"Kept from before: {results}. Only `torchrl-asv prune` removes a result.")

    def finish(self, commit: Commit) -> None:
        """For a commit that was measured as `unfinished`, once all else about it is stored."""
        if (record := self.stored.record(commit.hash)) and record.about.pop("unfinished", None):
            self.keep(record)

    def _unbuilt(self, commit: Commit, cases: Sequence[Case], error: BuildError) -> None:
        say(str(error))
        old = self.stored.cells(self.stored.record(commit.hash), cases)
        for case in cases:
            builds = old.get(case, Cell()).builds or 0
            self._draft.cells[case] = Cell(reason=str(error).splitlines()[0], builds=builds + 1)

    def _measure(self, executor: ProcessExecutor, build: Build, cases: Sequence[Case]) -> None:
        known = self._references(cases, thorough=False)
        say(f"Benchmarking {self._environment.name}")
        unpaired = [
            c for c in cases if self._request.profile or not self._base(build, known.get(c))
        ]
        for case in unpaired:
            (server,) = executor.pool.started([build], unpaired, 0)
            samples = self._alone(server, case)
            if not samples.problem and case not in known:  # it may have run before it last skipped
                known |= self._references([case], thorough=True)
            if not self._base(build, known.get(case)):
                self._note_alone(case, samples, build, known.get(case))
        groups: dict[Build, list[Case]] = defaultdict(list)
        for case in cases:
            if base := self._base(build, known.get(case)):
                groups[base].append(case)
        for base, group in groups.items():
            self._beside(executor, base, build, group, known)

    def _references(self, cases: Sequence[Case], *, thorough: bool) -> dict[Case, Reference]:
        if self._request.quick:
            return {}
        known = self.stored.references(cases, thorough=thorough)
        repository = self._context.project.repository
        for lost in {self.stored.lost.pop(c).commit for c in cases if c in self.stored.lost}:
            if (repository.common_folder / "shallow").exists():
                raise Error(
                    f"Times are paired with {lost[:8]}, which the shallow {repository.location}"
                    " lacks. Run `git fetch --unshallow` there, or start new series with -m NAME."
                )
            say(f"The reference {lost[:8]} has left the repository, so its series start anew.")
        return known

    def _base(self, build: Build, reference: Reference | None) -> Build | None:
        """The reference's Build, unless that is `build` itself."""
        if not reference:
            return None
        if (key := (reference.commit, reference.tensordict)) not in self._bases:
            self._bases[key] = self._reference(*key)
        return self._bases[key] if self._bases[key].name != build.name else None

    def _reference(self, commit: str, tensordict: str) -> Build:
        try:
            kept = layout.state_folder(layout.REFERENCES)
            repository = self._context.project.repository
            return self._environment.builder.again(repository.commit(commit), tensordict, kept)
        except BuildError as error:
            raise Error(
                f"The reference that times are paired with cannot be built: {error}\nCorrect that,"
                " or start new series under another machine name with -m."
            ) from None

    def _alone(self, server: Server, case: Case) -> alone.Samples:
        started = clock.now()
        with self._context.project.cache.scratch() as scratch:
            profile = scratch / "profile"
            samples = alone.measure(server, case, profile if self._request.profile else None)
            if profile.exists():
                packed = zlib.compress(profile.read_bytes())
                self._draft.profiles[case.family] = base64.b64encode(packed).decode()
        self._draft.durations[case.family] += clock.now() - started
        return samples

    def _note_alone(
        self, case: Case, samples: alone.Samples, build: Build, reference: Reference | None
    ) -> None:
        if samples.problem:
            self._note(case, samples.problem, samples.output)
        elif case.timed:
            if not (reference or self._request.quick):
                tensordicts.preserve(build.tensordict, layout.state_folder(layout.REFERENCES))
            cell = references.unpaired_cell(samples.values, samples.calls_each, build, reference)
            self._note(case, cell, samples.output)
        else:
            self._note(case, Cell(result=samples.values[0]), samples.output)

    def _beside(
        self,
        executor: ProcessExecutor,
        base: Build,
        build: Build,
        cases: Sequence[Case],
        known: Mapping[Case, Reference],
    ) -> None:
        say(f"Pairing {count(len(cases), 'case')} with the reference {base.commit.label}")
        policy = self._policy(len(cases))
        sides = (base.name, build.commit.hash)
        measurements = [self._ahead.pop((*sides, case), Measurement(Task(case))) for case in cases]
        judge = policy.judge
        for measurement in (m for m in measurements if m.pairs):
            judge(measurement)  # which adds what it shows of the machine's noise
        try:
            progress.measure(executor, (base, build), measurements, policy)
        finally:
            judge.rule = dataclasses.replace(judge.rule, confidence=references.CONFIDENCE)
            for done in (m for m in measurements if m.problems or not policy.pairs_wanted(m)):
                case, (theirs, ours) = done.case, done.problems or (None, None)
                self._draft.durations[case.family] += done.seconds
                if theirs and not ours:
                    say(f"  {case.name} is not stored, since its reference gave no value: {theirs}")
                    self.failures += 1
                else:
                    cell = ours or references.paired_cell(done.pairs, judge(done), known[case])
                    self._note(case, cell, done.outputs[1])

    def _policy(self, cases: int) -> policies.UntilCount:
        judge = policies.Judge(Rule(cases))
        rounds = self._context.attributes.get("rounds")
        return policies.UntilCount(judge, rounds) if rounds else policies.UntilPrecise(judge)

    def _note(self, case: Case, cell: Cell | NotMeasuredError, output: str) -> None:
        if self._request.show_output:
            show_output(case.name, "this commit", output)
        if isinstance(cell, MachineFaultError):
            say(f"  {case.name} is not stored, since the machine may be at fault: {cell}")
            self.failures += 1
        elif isinstance(cell, NotMeasuredError):
            failed = isinstance(cell, FailedError)
            say(f"  {case.name} {'failed' if failed else 'skipped'}: {cell}")
            self._draft.cells[case] = Cell(result=None if failed else math.nan, reason=str(cell))
        else:
            line = f"  {case.name} {amount(cell.result, case.benchmark['unit'])}"
            if cell.pairs and cell.reference and cell.result:
                line += f", {cell.result / cell.reference.seconds:.3f}x the reference"
            say(line)
            if not self._request.samples:
                cell.samples = None
            self._draft.cells[case] = cell

    def _record(self, commit: Commit, build: Build | None, **about: bool) -> Record | None:
        draft = self._draft
        self.failures += sum(cell.state == "failed" for cell in draft.cells.values())
        if not draft.cells:
            return None
        record = Record(
            self._header(commit), {"tensordict": str(build.tensordict)} if build else {}
        )
        record.about |= {
            "torch": self._environment.runtime.version("torch"),
            "suite": version("torchrl-asv"),
            "machine": self._host,
            **about,
        }
        for case, cell in draft.cells.items():
            facts = {key: case.benchmark[key] for key in ("params", "version")}
            facts["started_at"] = int(time.time() * 1000)
            facts["duration"] = draft.durations[case.family]
            if profile := draft.profiles.get(case.family):
                facts["profile"] = profile
            cell.recipe = case.recipe
            cell.why = draft.why.get(case, "")
            record.rows.setdefault(case.family, Row(facts)).cells[case.combination] = cell
        # Where older results outlast a failed build, no cell is stored that could count it.
        stored = self.stored.record(commit.hash)
        if (builds := stored.about.get("builds", 0) if stored else 0) or not build:
            record.about["builds"] = 0 if build else builds + 1
        self.stored.learn(draft.cells)
        return record

    def _header(self, commit: Commit) -> dict[str, object]:
        """The fields with which asv names the commit, machine and environment of a result file."""
        env = self._environment
        return {
            "commit_hash": commit.hash,
            "env_name": env.name,
            "date": commit.timestamp * 1000,
            # asv splits its graphs by these, so the kernel and the processor stay out of them.
            "params": {"machine": self.machine, "python": env.python, **env.requirements},
            "python": env.python,
            "requirements": env.requirements,
            "env_vars": env.series_variables,
            "durations": {},
        }
