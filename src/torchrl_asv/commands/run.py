"""`asv run`: measures commits for the history, and stores them in asv's format."""

import json
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any
from unittest.mock import patch

from asv import runner, util
from asv.benchmarks import Benchmarks
from asv.commands.run import Run
from asv.console import log
from asv.results import Results

from ..builds.builder import Build
from ..engine.outcomes import FailedError
from ..git import ranges
from ..git.repository import Commit
from ..history import references as history
from ..history.record import Cell, Record, Row
from ..history.references import Known, Levels, Reference
from ..history.store import BENCHMARKS, MACHINE
from ..plugin.flags import refuse
from ..plugin.spawner import Spawner
from ..project import machine
from ..project.environment import TorchRLEnvironment, our_environments
from ..project.project import Session
from ..suite.cases import Case
from ..support.console import count, say, show_output
from ..support.errors import NO_ANSWER, BuildError, Error

LISTED_COMMITS = 8


def run(session: Session, args: Any) -> int:
    refuse(
        {
            "--append-samples": (args.append_samples, "only samples taken side by side compare"),
            "--interleave-rounds": (args.interleave_rounds, "each commit meets the reference"),
            "--set-commit-hash": (args.set_commit_hash, "a result is that of the commit measured"),
        }
    )
    store, host = session.store, vars(machine.load(args.machine))
    args.dry_run = args.dry_run or args.quick  # asv's help promises this; it would store them
    with store.locked():
        stored = {record.commit for _, record in store.records()}
        if not args.dry_run:
            register(session, host)
    if not session.cases:  # -b just-discover
        return 0
    commits = ranges.commits(session, args, stored)
    labels = [commit.label for commit in commits[:LISTED_COMMITS]]
    labels += ["..."] * (len(commits) > LISTED_COMMITS)
    chosen = f"{count(len(session.cases), 'case')} on {count(len(commits), 'commit')}"
    say(f"{chosen}: {', '.join(labels)}" if labels else chosen)
    recorders = [Recorder(env, args, host) for env in our_environments(session.conf, args.env_spec)]
    for done, commit in enumerate(commits):
        for recorder in recorders:
            if cases := recorder.wanted(commit):
                say(f"Measuring commit {done + 1} of {len(commits)}")
                recorder.measure(commit, cases)
    return NO_ANSWER if any(recorder.failures for recorder in recorders) else 0


def register(session: Session, host: dict[str, Any]) -> None:
    """Describe the machine and the suite in the store, which must be locked."""
    store = session.store
    store.write(store.root / host["machine"] / MACHINE, host | {"version": 1})
    store.write(store.root / BENCHMARKS, _benchmarks(session) | {"version": 2})


def _benchmarks(session: Session) -> dict[str, Any]:
    """A module that cannot be read keeps its entries, or its history would leave the site."""
    unread = tuple(
        f"{case.module.partition('.')[2]}." for case in session.suite.cases if case.error
    )
    kept = {k: v for k, v in session.store.benchmarks().items() if k.startswith(unread)}
    return {benchmark["name"]: benchmark for benchmark in session.suite.benchmarks} | kept


class Recorder:
    """Measures and stores in one environment."""

    def __init__(self, env: TorchRLEnvironment, args: Any, host: dict[str, Any]) -> None:
        self.failures = 0
        self._env, self._args, self._host = env, args, host
        self._session = session = env.session
        self._durations: dict[str, float] = defaultdict(float)
        with session.store.locked():
            records = (record for _, record in session.store.records(host["machine"]))
            ours = (record for record in records if record.header["env_name"] == env.name)
            self._known = Known(session.cases, ours)

    def wanted(self, commit: Commit) -> list[Case]:
        args, failed = self._args, self._known.failed.get(commit.hash)
        if failed is None:
            return self._session.cases
        passed_over = {
            True: args.skip_existing or args.skip_existing_failed,
            False: args.skip_existing or args.skip_existing_successful,
            None: False,
        }
        cases = [case for case in self._session.cases if not passed_over[failed.get(case.name)]]
        return [] if args.skip_existing_commits else cases

    def measure(self, commit: Commit, cases: Sequence[Case]) -> None:
        self._durations.clear()
        try:
            build = self._env.install(commit)
        except BuildError as error:
            log.error(str(error))
            reason = str(error).splitlines()[0]
            self._keep(commit, None, {case: {"note": {"reason": reason}} for case in cases})
            return
        references = {} if self._args.quick else dict(self._known.references)
        groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
        for case in cases:
            if reference := references.get(case.name):
                groups[reference.commit, reference.tensordict].append(case)
        alone = [case for case in cases if case.name not in references]
        beside: list[tuple[Build, list[Case]]] = []
        for (known, tensordict), group in groups.items():
            if not commit.repository.has(known):
                say(f"The reference {known[:8]} has left the repository, so its series start anew.")
                references = {k: v for k, v in references.items() if v.commit != known}
                alone += group
            elif (base := self._reference(known, tensordict)).name == build.name:
                alone += group
            else:
                beside.append((base, group))
        if self._args.profile:  # asv's own runner takes the profiles
            alone += [case for _, group in beside for case in group]
        profiles = self._alone(build, alone, references, {c for _, g in beside for c in g})
        for base, group in beside:
            cells: dict[Case, Cell] = {}
            try:
                cells.update(self._beside(base, build, group, references))
            finally:
                self._keep(commit, build, cells, profiles)
        if self._args.durations:
            log.info(Run.format_durations(self._durations, self._args.durations))

    def _reference(self, known: str, tensordict: str) -> Build:
        try:
            return self._env.builder.again(self._session.repository.commit(known), tensordict)
        except BuildError as error:
            raise Error(
                f"The reference that times are paired with cannot be built: {error}\nCorrect that,"
                " or start new series under another machine name with -m."
            ) from None

    def _alone(
        self,
        build: Build,
        cases: Sequence[Case],
        references: dict[str, Reference],
        unkept: set[Case],
    ) -> dict[str, str]:
        """Through asv's own runner and statistics. Returns the profiles, by benchmark."""
        if not cases:
            return {}
        args, conf = self._args, self._session.conf
        exact = [f"^{re.escape(case.name)}$" for case in cases]
        benchmarks = Benchmarks(conf, self._session.suite.benchmarks, exact)
        spawner = Spawner(self._env, conf.benchmark_dir, None)
        results = Results({"machine": "-"}, {}, build.commit.hash, 0, "", "", {})
        rounds = self._session.attributes.get("rounds") or 2
        log._count = 0
        log.set_nitems(len(benchmarks) * (1 if args.quick else rounds))
        with patch.object(runner, "get_spawner", lambda *_, **__: spawner):
            runner.run_benchmarks(
                benchmarks,
                self._env,
                results=results,
                show_stderr=args.show_stderr,
                quick=args.quick,
                profile=args.profile,
                extra_params=args.attribute,
                record_samples=args.record_samples,
            )
        with self._session.cache.scratch() as scratch:
            results.save(str(scratch))
            rows = Record.parse(json.loads(next(scratch.glob("*/*")).read_text())).rows
        profiles = {k: row.facts["profile"] for k, row in rows.items() if "profile" in row.facts}
        self._durations.update({k: row.facts.get("duration", 0) for k, row in rows.items()})
        cells = {}
        for case in (case for case in cases if case not in unkept):
            cell = cells[case] = dict(rows[case.family].cells.get(case.combination, {}))
            reason = spawner.reasons.get(case.name) or spawner.reasons.get(case.family)
            cell["note"] = {"reason": reason} if reason else {}
            if case.benchmark["type"] == "time":
                history.anchor(cell, build, references.get(case.name))
        self._keep(build.commit, build, cells, profiles)
        return profiles

    def _beside(
        self, base: Build, build: Build, cases: Sequence[Case], references: dict[str, Reference]
    ) -> Iterator[tuple[Case, Cell]]:
        """The cells of the cases that were finished; then the interruption, if there was one."""
        say(f"Pairing {count(len(cases), 'case')} with the reference {base.commit.label}")
        rounds = self._session.attributes.get("rounds")
        levels = Levels(self._env.launch(), (base, build), cases, fixed_pairs=rounds)
        interrupted = False
        try:
            levels.measure()
        except KeyboardInterrupt:
            interrupted = True
        for finding in (finding for finding in levels.findings if not finding.open):
            case, (theirs, ours) = finding.case, finding.problems
            self._durations[case.family] += finding.seconds
            if self._args.show_stderr:
                show_output(case.name, build.commit.label, finding.outputs[1])
            if ours:
                failed = isinstance(ours, FailedError)
                say(f"  {case.name} {'failed' if failed else 'skipped'}: {ours}")
                yield case, {"result": None if failed else math.nan, "note": {"reason": str(ours)}}
            elif theirs:
                say(f"  {case.name} is not stored, since its reference gave no value: {theirs}")
                self.failures += 1
            else:
                reference = references[case.name]
                cell = levels.cell(finding, reference, self._args.record_samples)
                ratio = f"{cell['result'] / reference.seconds:.3f}x the reference"
                say(f"  {case.name} {util.human_time(cell['result'])}, {ratio}")
                yield case, cell
        if interrupted:
            raise KeyboardInterrupt

    def _keep(
        self,
        commit: Commit,
        build: Build | None,
        cells: dict[Case, Cell],
        profiles: dict[str, str] | None = None,
    ) -> None:
        self.failures += sum(cell.get("result") is None for cell in cells.values())
        if not cells:
            return
        record = Record(self._header(commit), self._about(build))
        for case, cell in cells.items():
            facts = {key: case.benchmark[key] for key in ("params", "version")}
            facts |= {
                "started_at": int(time.time() * 1000),
                "duration": self._durations[case.family],
            }
            if profiles and case.family in profiles:
                facts["profile"] = profiles[case.family]
            record.rows.setdefault(case.family, Row(facts, {})).cells[case.combination] = cell
        self._known.add(record)
        if not self._args.dry_run:
            with self._session.store.locked():
                self._session.store.add(record)
                self._session.store.commit(f"Measure {commit.hash[:12]} on {record.machine}")

    def _header(self, commit: Commit) -> dict[str, Any]:
        env = self._env
        # asv splits its graphs by `params`, so the kernel and the processor stay out of them.
        params = {"machine": self._host["machine"], "python": env.python, **env.requirements}
        return {
            "commit_hash": commit.hash,
            "env_name": env.name,
            "date": commit.timestamp * 1000,
            "params": params,
            "python": env.python,
            "requirements": env.requirements,
            "env_vars": env.env_vars,
            "durations": {},
        }

    def _about(self, build: Build | None) -> dict[str, Any]:
        return {
            "tensordict": build and str(build.tensordict),
            "torch": self._env.runtime.version("torch"),
            "suite": version("torchrl-asv"),
            "machine": self._host,
        }
