"""`asv run`: measures commits for the history, and stores them in asv's format."""

import base64
import contextlib
import dataclasses
import math
import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from asv import util
from asv.commands.run import Run

from ..builds.builder import Build
from ..engine import policies, progress, single
from ..engine.executor import ProcessExecutor
from ..engine.launch import Launch
from ..engine.outcomes import FailedError, MachineFaultError, NotMeasuredError
from ..engine.sampler import Measurement
from ..engine.server import Server
from ..git.ranges import Range
from ..git.repository import Commit
from ..history import references
from ..history.record import Cell, Record, Row
from ..history.references import Reference, StoredSeries
from ..history.store import Store
from ..project import machine
from ..stats.rule import Rule
from ..suite.cases import OWN, Case
from ..support.clock import clock
from ..support.console import count, say, show_output
from ..support.errors import NO_ANSWER, BuildError, Error

LISTED_COMMITS = 8
QUICK = {"number": 1, "repeat": 1, "warmup_time": 0, "rounds": 1}


@dataclass(frozen=True)
class Request:
    range: Range = field(default=Range(None))
    patterns: Sequence[str] = ()
    machine: str | None = None
    # Which stored things are not measured again: "successful" or "failed" cases, or "commits".
    skip: Collection[str] = ()
    quick: bool = False
    dry_run: bool = False
    profile: bool = False
    samples: bool = False
    show_output: bool = False
    durations: float | None = None


def run(launches: Sequence[Launch], request: Request) -> int:
    project = launches[0].project
    store = Store(project.results)
    cases = [] if request.patterns == ["just-discover"] else project.choose(request.patterns)
    if not request.dry_run and (own := [case for case in cases if case.set == OWN]):
        say(f"Left out, since TORCHRL_ASV_EXTRA is not stored: {count(len(own), 'case')}")
        if not (cases := [case for case in cases if case.set != OWN]):
            raise Error("No case is left. Move yours into the suite, or add --dry-run.")
    with project.exclusive():
        say(f"Repository {project.repository.location}")
        with store.locked():
            stored = {record.commit for _, record in store.records()}
            if not request.dry_run:
                store.register(machine.describe(request.machine), project.suite)
        if not cases:
            return 0
        named = request.range.spec not in (None, "NEW", "ALL")
        commits = request.range.commits(
            project.repository, [] if named else project.branches, stored
        )
        labels = [commit.label for commit in commits[:LISTED_COMMITS]]
        labels += ["..."] * (len(commits) > LISTED_COMMITS)
        chosen = f"{count(len(cases), 'case')} on {count(len(commits), 'commit')}"
        say(f"{chosen}: {', '.join(labels)}" if labels else chosen)
        recorders = [Recorder(launch, request, cases, store) for launch in launches]
        for done, commit in enumerate(commits):
            for recorder in recorders:
                if wanted := recorder.wanted(commit):
                    say(f"Measuring commit {done + 1} of {len(commits)}")
                    recorder.measure(commit, wanted)
    return NO_ANSWER if any(recorder.failures for recorder in recorders) else 0


class Recorder:
    """Measures and stores in one environment."""

    def __init__(self, launch: Launch, request: Request, cases: list[Case], store: Store) -> None:
        self.failures = 0
        quick = {**launch.attributes, **QUICK}
        self._launch = dataclasses.replace(launch, attributes=quick) if request.quick else launch
        self._request, self._cases, self._store = request, cases, store
        self._environment, self._host = launch.environment, machine.describe(request.machine)
        # Of the commit that is being measured. The last two are by benchmark.
        self._cells: dict[Case, Cell] = {}
        self._durations: dict[str, float] = defaultdict(float)
        self._profiles: dict[str, str] = {}
        with store.locked():
            records = (record for _, record in store.records(self._host["machine"]))
            ours = (r for r in records if r.header["env_name"] == self._environment.name)
            self._stored = StoredSeries(cases, ours)

    def wanted(self, commit: Commit) -> list[Case]:
        skip, failed = self._request.skip, self._stored.failed.get(commit.hash)
        if failed is None:
            return self._cases
        states = {name: "failed" if fails else "successful" for name, fails in failed.items()}
        return (
            [] if "commits" in skip else [c for c in self._cases if states.get(c.name) not in skip]
        )

    def measure(self, commit: Commit, cases: Sequence[Case]) -> None:
        """What was finished is stored, whatever ends the measuring."""
        self._cells, self._durations, self._profiles, build = {}, defaultdict(float), {}, None
        try:
            try:
                build = self._environment.builder.build(commit)
            except BuildError as error:
                say(str(error))
                self._cells = {
                    case: {"note": {"reason": str(error).splitlines()[0]}} for case in cases
                }
            else:
                self._measure(build, cases)
        finally:
            self._keep(commit, build)
        if self._request.durations:
            print(Run.format_durations(self._durations, self._request.durations))

    def _measure(self, build: Build, cases: Sequence[Case]) -> None:
        known = {} if self._request.quick else dict(self._stored.references)
        groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
        for case in cases:
            if reference := known.get(case.name):
                groups[reference.commit, reference.tensordict].append(case)
        beside = []
        for (commit, tensordict), group in groups.items():
            if not build.commit.repository.has(commit):
                say(
                    f"The reference {commit[:8]} has left the repository, so its series start anew."
                )
                known = {name: other for name, other in known.items() if other.commit != commit}
            elif (base := self._reference(commit, tensordict)).name != build.name:
                beside.append((base, group))
        paired = {case for _, group in beside for case in group}
        say(f"Benchmarking {self._environment.name}")
        with contextlib.closing(Server(self._launch, build, cases)) as server:
            for case in cases:
                if self._request.profile or case not in paired:
                    self._alone(server, case, known.get(case.name), case not in paired)
        for base, group in beside:
            self._beside(base, build, group, known)

    def _reference(self, commit: str, tensordict: str) -> Build:
        try:
            return self._environment.builder.again(
                self._launch.project.repository.commit(commit), tensordict
            )
        except BuildError as error:
            raise Error(
                f"The reference that times are paired with cannot be built: {error}\nCorrect that,"
                " or start new series under another machine name with -m."
            ) from None

    def _alone(self, server: Server, case: Case, reference: Reference | None, keep: bool) -> None:
        started = clock.now()
        with self._launch.project.cache.scratch() as scratch:
            profile = scratch / "profile"
            samples = single.measure(server, case, profile if self._request.profile else None)
            if profile.exists():
                self._profiles[case.family] = base64.b64encode(
                    zlib.compress(profile.read_bytes())
                ).decode()
        self._durations[case.family] += clock.now() - started
        if not keep:
            return
        if samples.problem:
            self._note(case, samples.problem, samples.output)
        elif case.timed:
            cell = references.unpaired_cell(
                samples.values, samples.calls_each, server.build, reference
            )
            self._note(case, cell, samples.output)
        else:
            self._note(case, {"result": samples.values[0], "note": {}}, samples.output)

    def _beside(
        self, base: Build, build: Build, cases: Sequence[Case], known: Mapping[str, Reference]
    ) -> None:
        say(f"Pairing {count(len(cases), 'case')} with the reference {base.commit.label}")
        judge, rounds = policies.Judge(Rule(len(cases))), self._launch.attributes.get("rounds")
        policy = policies.UntilCount(judge, rounds) if rounds else policies.UntilPrecise(judge)
        measurements = [Measurement(case) for case in cases]
        try:
            with ProcessExecutor(self._launch, cases) as executor:
                progress.measure(executor, (base, build), measurements, policy)
        finally:
            judge.rule = dataclasses.replace(judge.rule, confidence=references.CONFIDENCE)
            for done in (m for m in measurements if m.problems or not policy.pairs_wanted(m)):
                case, (theirs, ours) = done.case, done.problems or (None, None)
                self._durations[case.family] += done.seconds
                if theirs and not ours:
                    say(f"  {case.name} is not stored, since its reference gave no value: {theirs}")
                    self.failures += 1
                else:
                    cell = ours or references.paired_cell(done.pairs, judge(done), known[case.name])
                    self._note(case, cell, done.outputs[1])

    def _note(self, case: Case, cell: Cell | NotMeasuredError, output: str) -> None:
        if self._request.show_output:
            show_output(case.name, "this commit", output)
        if isinstance(cell, MachineFaultError):
            say(f"  {case.name} is not stored, since the machine may be at fault: {cell}")
            self.failures += 1
        elif isinstance(cell, NotMeasuredError):
            failed = isinstance(cell, FailedError)
            say(f"  {case.name} {'failed' if failed else 'skipped'}: {cell}")
            self._cells[case] = {
                "result": None if failed else math.nan,
                "note": {"reason": str(cell)},
            }
        else:
            note, value = cell["note"], util.human_value(cell["result"], case.benchmark["unit"])
            ratio = (
                f", {cell['result'] / note['reference'][2]:.3f}x the reference"
                if note.get("pairs")
                else ""
            )
            say(f"  {case.name} {value}{ratio}")
            self._cells[case] = cell if self._request.samples else cell | {"samples": None}

    def _keep(self, commit: Commit, build: Build | None) -> None:
        self.failures += sum(cell.get("result") is None for cell in self._cells.values())
        if not self._cells:
            return
        record = Record(self._header(commit), self._about(build))
        for case, cell in self._cells.items():
            facts = {key: case.benchmark[key] for key in ("params", "version")}
            facts |= {
                "started_at": int(time.time() * 1000),
                "duration": self._durations[case.family],
            }
            facts |= {"profile": p} if (p := self._profiles.get(case.family)) else {}
            cell["note"] |= {"recipe": case.recipe} if case.recipe else {}
            record.rows.setdefault(case.family, Row(facts, {})).cells[case.combination] = cell
        self._stored.add(record)
        if not self._request.dry_run:
            with self._store.locked():
                self._store.add(record)
                self._store.commit(f"Measure {commit.hash[:12]} on {record.machine}")

    def _header(self, commit: Commit) -> dict[str, Any]:
        env = self._environment
        return {
            "commit_hash": commit.hash,
            "env_name": env.name,
            "date": commit.timestamp * 1000,
            # asv splits its graphs by these, so the kernel and the processor stay out of them.
            "params": {"machine": self._host["machine"], "python": env.python, **env.requirements},
            "python": env.python,
            "requirements": env.requirements,
            "env_vars": env.series_variables,
            "durations": {},
        }

    def _about(self, build: Build | None) -> dict[str, Any]:
        return {
            "tensordict": build and str(build.tensordict),
            "torch": self._environment.runtime.version("torch"),
            "suite": version("torchrl-asv"),
            "machine": self._host,
        }
