"""The areas' cases. They get a few pairs before anything else, which gives the table by area."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..builds.builder import Build
from ..engine import progress
from ..engine.context import RunContext
from ..engine.outcomes import describe
from ..engine.policies import Judge, UntilCount
from ..engine.sampler import Measurement, Policy, sample
from ..report import areas, render
from ..report.model import CaseResult, Change, ComparisonReport
from ..stats.rule import PAIRS_FOR_CHANGE, Verdict
from ..suite.cases import Case
from ..suite.tasks import Task
from ..support.budget import Budget, OutOfTime
from ..support.console import count, duration, say
from ..support.progress import Progress
from . import rows, sides
from .evidence import Evidence, last_round
from .sampling import Sampling

# What the table rests on at least, for each case.
PAIRS = PAIRS_FOR_CHANGE
# Once it has its table, the overview set goes on until it has taken this long, or for that long.
SET_SECONDS, LEAST_SECONDS = 210, 30


@dataclass
class Overview:
    sampling: Sampling
    # The names of each area's cases, in all shards.
    members: Mapping[str, Sequence[str]]
    # Of this shard's. It is the comparison's own evidence.
    evidence: Mapping[Case, Evidence]
    # Base and head with one tensordict, or why they cannot have it. Each is built when needed.
    crossings: Iterator[Sequence[Build] | str]
    notes: list[str] = field(default_factory=list)
    # Each case's pairs with one tensordict; and why no Builds have one, if so.
    _crossed: dict[Case, Measurement] = field(default_factory=dict)
    _obstacles: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        context: RunContext,
        sampling: Sampling,
        cases: Sequence[Case],
        ours: Sequence[Evidence],
    ) -> "Overview":
        """It takes the areas' cases among those of all shards, and their evidence among `ours`."""
        offered, listed = {case.name for case in cases}, context.project.suite.areas
        members = {area: [n for n in names if n in offered] for area, names in listed.items()}
        named = {name for names in members.values() for name in names}
        evidence = {each.case: each for each in ours if each.case.name in named}
        return cls(
            sampling, members, evidence, sides.with_one_tensordict(context, *sampling.builds)
        )

    def measure(self) -> None:
        """Up to the table, which it prints."""
        if not (own := [each.own for each in self.evidence.values()]):
            return
        sampling = self.sampling
        self._sample("The overview by area", sampling.builds, own, sampling.policy)
        if self._is_split:
            self._cross()
        found = rows.of_cases(list(self.evidence.values()), sampling.terms, sampling.policy)
        self._add_shares(found)
        table = areas.table(areas.of_rows(self.members, found), self._is_split)
        if lines := [f"    {render.plain(item.line)}" for item in table.items]:
            say("\n".join(["So far, by area:", *lines]))

    def decide(self) -> None:
        """Go on from those pairs to each case's findings."""
        sampling, evidence = self.sampling, list(self.evidence.values())
        if unfinished := [each.own for each in evidence if not each.own.finished]:
            say(f"Going on to the verdicts of {count(len(unfinished), 'case')}")
            unfinished.sort(key=lambda found: not found.judgement.looks_slower)
            progress.measure(sampling.executor, sampling.builds, unfinished, sampling.policy)
        sampling.gather(evidence)

    @contextlib.contextmanager
    def first(self, budget: Budget) -> Iterator[None]:
        """For the overview set. The block follows the table, and always has a budget."""
        limit = Budget(SET_SECONDS)
        self.measure()
        if budget.is_set:
            limit = Budget()
        elif limit.left < LEAST_SECONDS:
            limit = Budget(LEAST_SECONDS)
        try:
            with limit.enforced():
                yield
        except OutOfTime:
            if budget.is_set:
                raise
            self.notes.append(
                f"The overview stopped after {duration(budget.spent)}, with its table complete."
                " For all verdicts and causes, give it longer in TORCHRL_ASV_BUDGET."
            )

    def add_to(self, report: ComparisonReport) -> None:
        self._add_shares(report.cases)
        report.areas = areas.of_rows(self.members, report.cases)
        report.notes += self.notes

    @property
    def has_shares(self) -> bool:
        return any(found.pairs for found in self._crossed.values())

    @property
    def _is_split(self) -> bool:
        """Whether both packages differ between the sides, and nothing else does."""
        base, head = self.sampling.builds
        differ = (base.folders[package] != head.folders[package] for package in base.folders)
        return all(differ) and base.runtime == head.runtime

    def _cross(self) -> None:
        """A case that does not run with the one side's tensordict gets the other's."""
        rule = self.sampling.terms.rule
        left = [each for each in self.evidence.values() if each.own.judgement.ratio]
        while left and (builds := next(self.crossings, None)):
            if isinstance(builds, str):
                self._obstacles.append(builds)
                continue
            found = [Measurement(Task(each.case), next_round=last_round(left)) for each in left]
            self._crossed |= {each.case: each for each in found}
            title = f"With tensordict {builds[0].tensordict} on both sides"
            self._sample(title, builds, found, UntilCount(Judge(rule), PAIRS))
            left = [each for each in left if self._crossed[each.case].problems]

    def _sample(
        self, title: str, builds: Sequence[Build], found: Sequence[Measurement], policy: Policy
    ) -> None:
        """Only the `policy` says whether a case is finished, so one that needs more stays open."""
        say(f"{title}: {count(PAIRS, 'pair')} for each of {count(len(found), 'case')}")
        tries = sample(self.sampling.executor, builds, found, policy)
        with Progress() as line, contextlib.closing(tries):
            for _ in tries:
                done = sum(PAIRS if m.finished else min(PAIRS, len(m.pairs)) for m in found)
                if done == PAIRS * len(found):
                    return
                line.show(f"{done} of {PAIRS * len(found)} pairs")

    def _add_shares(self, found: Sequence[CaseResult]) -> None:
        base, head = self.sampling.builds
        cases = {case.name: each for case, each in self.evidence.items()}
        for row in (row for row in found if row.name in cases and row.ratio):
            if base.tensordict == head.tensordict and base.runtime == head.runtime:
                row.torchrl = rows.change(cases[row.name].own)
            elif self._is_split:
                row.torchrl = self._share_of(cases[row.name].case)

    def _share_of(self, case: Case) -> Change:
        found, reasons = self._crossed.get(case), list(self._obstacles)
        if found and found.problems:
            reasons.append(describe(found.problems))
        elif found and found.pairs:
            return rows.change(found)
        elif found or not reasons:
            reasons = ["the run ended before that"]
        return Change(verdict=Verdict.SKIPPED, reason="; ".join(reasons))
