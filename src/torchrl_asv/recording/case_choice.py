"""A scheduled run's choice for each commit: the cases that it reaches, and a share of the rest."""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Sequence

from ..builds.builder import Build
from ..engine.context import RunContext
from ..git.repository import Commit
from ..history.timelines import AFFECTED, AUDIT
from ..selection.analyzer import ChangeAnalyzer
from ..suite.cases import Case
from ..support.console import count, say
from ..support.errors import BuildError
from .costs import CostChecks
from .recorder import Recorder

FEWEST_AUDITED = 3
# A change is taken from the nearest of so many earlier commits that builds.
EARLIER_COMMITS = 5


class CaseChoice:
    def __init__(
        self, context: RunContext, recorder: Recorder, cases: Sequence[Case], audit: int
    ) -> None:
        """Every case is measured at least once in `audit` commits."""
        self._context = context
        self._recorder = recorder
        self._cases = cases
        self.costs = CostChecks(context, recorder, cases)
        self._share = max(FEWEST_AUDITED, math.ceil(len(cases) / audit))
        # The cases that have a recent result, the longest unmeasured first.
        self._measured: dict[Case, None] = {}
        for record in reversed(list(itertools.islice(recorder.stored.newest_first(), 2 * audit))):
            cells = recorder.stored.cells(record, cases)
            self._note([case for case, cell in cells.items() if not cell.builds])

    def lacking(self, commit: Commit) -> int:
        """How many cases the commit still needs: all if it has no results, 1 if unfinished."""
        if not (record := self._recorder.stored.record(commit.hash)):
            return len(self._cases)
        stored = list(self._recorder.stored.cells(record, self._cases))
        return int(record.about.get("unfinished") or bool(self._recorder.wanted(commit, stored)))

    def measure(self, commit: Commit) -> None:
        recorder = self._recorder
        core = [case for case in self._cases if case.set == "core"]
        due = [*(case for case in self._cases if case not in self._measured), *self._measured]
        if not self._measured:
            first = recorder.wanted(commit, core or due[: self._share])
            say(f"Starting the history with {count(len(first), 'case')}")
            return self._store(commit, first)
        try:
            head = self._context.environment.builder.build(commit)
        except BuildError:
            return self._store(commit, due[: self._share])  # which stores the reason
        base = self._before(commit)
        reached, traced = core, []
        if base:
            cases = self._context.project.runnable()
            with ChangeAnalyzer(self._context).survey(base, head, cases) as survey:
                survey.advance()
            reached, traced = survey.candidates.meeting(), survey.candidates.to_check_for_breaks()
        affected = [case for case in self._cases if case in reached]
        audited = [case for case in due if case not in reached][: self._share]
        say(f"{count(len(affected), 'case')} affected, and {len(audited)} more for the audit")
        self._start_series(head, base, affected, audited)
        findings = self.costs.of_commit(base, head, affected, traced) if base else []
        # A finding is stored with its case's result, so a traced case that has one is measured too.
        affected += [case for case, _ in findings]
        why = dict.fromkeys(affected, AFFECTED) | dict.fromkeys(audited, AUDIT)
        record = recorder.stored.record(commit.hash)
        again = recorder.wanted(commit, list(recorder.stored.cells(record, self._cases)))
        wanted = list(dict.fromkeys([*recorder.wanted(commit, list(why)), *again]))
        # After a kill, the next run takes the commit up again, and so looks for its findings.
        recorder.measure(commit, wanted, why, selected=True, unfinished=True)
        self.costs.keep(commit.hash, findings)
        recorder.finish(commit)
        return self._note(list(why))

    def _store(self, commit: Commit, cases: Sequence[Case]) -> None:
        record = self._recorder.measure(commit, cases, dict.fromkeys(cases, AUDIT))
        if record and record.about.get("tensordict"):
            self._note(cases)

    def _start_series(
        self, head: Build, base: Build | None, affected: list[Case], audited: list[Case]
    ) -> None:
        """On the reference that most series have, since each further one costs its imports."""
        stored, commit = self._recorder.stored, head.commit
        new = [case for case in affected + audited if case not in self._measured]
        usual = Counter(known.commit for known in stored.references(list(self._measured)).values())
        starts = [(Commit(commit.repository, known), new) for known, _ in usual.most_common(1)]
        starts += [(base.commit, [case for case in new if case in affected])] if base else []
        for start, cases in starts:
            unpaired = [case for case in cases if case not in stored.references([case])]
            if start != commit and (wanted := self._recorder.wanted(start, unpaired)):
                say(f"Starting the series of {count(len(wanted), 'case')} at {start.label}")
                self._start_at(start, head, wanted)

    def _start_at(self, start: Commit, head: Build, cases: Sequence[Case]) -> None:
        """Only the cases that give no pair with `head` are measured there alone."""
        recorder, failures = self._recorder, self._recorder.failures
        with contextlib.suppress(BuildError):  # `measure` stores the reason
            timed = [case for case in cases if case.timed]
            if timed and (base := self._context.environment.builder.build(start)).name != head.name:
                recorder.start_beside(base, head, timed)
        if rest := recorder.wanted(start, cases):
            recorder.measure(start, rest)
        recorder.failures = failures  # a case may be newer than that commit

    def _before(self, commit: Commit) -> Build | None:
        for known in commit.repository.hashes(f"-{EARLIER_COMMITS + 1} {commit.hash}")[1:]:
            try:
                return self._context.environment.builder.build(Commit(commit.repository, known))
            except BuildError:
                continue
        return None

    def _note(self, cases: Sequence[Case]) -> None:
        for case in cases:
            self._measured.pop(case, None)
            self._measured[case] = None
