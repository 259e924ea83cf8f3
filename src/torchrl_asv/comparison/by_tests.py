"""Times the changed statements that no case executes, with the repository's own tests."""

import dataclasses
import statistics
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from ..changes.statements import Statements
from ..engine import policies
from ..engine.outcomes import BASE, TimedOutError
from ..engine.sampler import Measurement
from ..report.model import Untested
from ..selection.tests_search import Find, TestSearch
from ..stats.findings import State
from ..suite.cases import Case
from ..suite.tasks import Reading, Task
from ..support.console import count, say
from ..support.errors import Error
from ..worker.protocol import Lack
from . import judging
from .evidence import Evidence
from .sampling import Sampling

# So many tests are timed at once. A second wave replaces those that were dropped.
MOST_TIMED, WAVES = 5, 2
# With fewer than this, the next best test is timed too.
FEWEST_TIMED = 2
# A test that takes longer to run is timed only where no quicker one will do.
QUICK_SECONDS = 0.25
# Where pip's name for a module's package is another.
PACKAGES = {
    "PIL": "pillow",
    "cv2": "opencv-python",
    "git": "gitpython",
    "hydra": "hydra-core",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
RAISES = "only on the way to an error"


@dataclass
class ByTests:
    statements: Statements
    # Head's changed statements that no timed case executes.
    unexecuted: Callable[[], Collection[int]]
    _search: TestSearch | None = None
    _timed: dict[Case, tuple[Find, Evidence]] = field(default_factory=dict)
    # Those that were timed and gave no answer, each with why.
    _dropped: dict[Case, tuple[Find, str]] = field(default_factory=dict)
    _hindrance: str = "the run ended before its tests were tried"

    @property
    def wanted(self) -> list[int]:
        left = {probe: self.statements.changed[probe] for probe in self.unexecuted()}
        readers = self.statements.readers
        return [p for p, each in left.items() if not (each.raises or each.function in readers)]

    def run(
        self,
        search_for: Callable[[Collection[int]], TestSearch],
        sampling_of: Callable[[Sequence[Case]], Sampling],
    ) -> None:
        if not (wanted := self.wanted):
            return
        search = search_for(wanted)
        try:
            search.run()
        except Error as error:
            self._hindrance = f"its tests cannot be tried: {error}"
            return
        self._search = search
        for wave in range(WAVES):
            if not (finds := self._picks(search.finds)):
                return
            say(f"Timing {count(len(finds), 'more test' if wave else 'test')}")
            for find in finds:
                task = Task(find.case, None, Reading.COSTS)
                self._timed[find.case] = find, Evidence(Measurement(task))
            sampling = sampling_of(list(self._timed))
            try:
                sampling.gather(self.evidence())
            finally:  # the budget may end here
                self._drop_unanswered(sampling.terms)

    def _drop_unanswered(self, terms: judging.Terms) -> None:
        """One that was cut short stays open only if it looks slower than its floor allows."""
        for case, (find, evidence) in list(self._timed.items()):
            own = evidence.own
            if not (own.finished or own.problems):
                if not (own.pairs and _looks_beyond(own)):
                    del self._timed[case]
            elif fault := _fault(evidence, terms):
                self._dropped[case] = find, fault
                del self._timed[case]

    def evidence(self) -> list[Evidence]:
        return [evidence for _, evidence in self._timed.values()]

    def executed(self) -> set[int]:
        timed = (find for find, evidence in self._timed.values() if evidence.is_timed)
        return {probe for find in timed for probe in find.probes}

    def functions_of(self, case: Case) -> list[str]:
        """The changed functions whose statements it was chosen for."""
        return sorted({self.statements.functions[probe] for probe in self._timed[case][0].probes})

    def offers(self) -> list[str]:
        """Further tests that were seen to execute what is left."""
        return [find.case.name for find in self._picks(self._search.finds if self._search else [])]

    def untested(self) -> list[Untested]:
        """For each function that still has unexecuted statements, why."""
        left = set(self.unexecuted()) - self.executed()
        by_function = self.statements.by_function.items()
        return [self._why(name, left & probes) for name, probes in by_function if left & probes]

    def _why(self, function: str, probes: set[int]) -> Untested:
        search = self._search
        if function in self.statements.readers:
            return Untested(function, "it is not edited, and reads a changed constant")
        if probes.isdisjoint(self.wanted):
            return Untested(function, RAISES)
        if not search:
            return Untested(function, self._hindrance)
        if not search.can_run_on_base(function):
            return Untested(function, "base lacks it, so there is nothing to compare")
        finds = [find for find in search.finds if probes & find.probes]
        if search.is_untried(function) or any(f.case not in self._dropped for f in finds):
            return Untested(function, "there was no time for its tests")
        lack = Lack(self._dropped[finds[0].case][1]) if finds else search.lack_of(function)
        if not lack:
            return Untested(function, "no test that was tried executes it", has_no_test=True)
        package = PACKAGES.get(lack.module, lack.module)
        return Untested(function, f"its tests {lack.what} {package}".rstrip(), package or None)

    def _picks(self, finds: Sequence[Find]) -> list[Find]:
        """For each statement, the test in which a cost of it would be the most plain."""
        met = {probe for find, _ in self._timed.values() for probe in find.probes}
        fresh = [f for f in finds if f.case not in self._timed and f.case not in self._dropped]
        fresh.sort(key=lambda find: (find.test_seconds > QUICK_SECONDS, -_sensitivity(find)))
        picks = []
        for find in fresh:
            if not find.probes <= met:
                picks.append(find)
                met |= find.probes
        families = {find.case.family for find in picks}
        if picks and len(picks) < FEWEST_TIMED and not self._timed:
            picks += [find for find in fresh if find.case.family not in families][:1]
        return picks[:MOST_TIMED]


def _sensitivity(find: Find) -> float:
    """How often it executes the statements, against the rise that would fail the check."""
    assert find.case.floor
    floor = dataclasses.replace(find.case.floor, least=find.case.floor.least * find.stay.calls)
    return find.stay.hits / floor.least_rise(find.stay.seconds)


def _looks_beyond(own: Measurement) -> bool:
    floor = policies.floor_of(own)
    return statistics.median(floor.worsening(p.base, p.head) for p in own.pairs) > floor.floor


def _fault(evidence: Evidence, terms: judging.Terms) -> str:
    """What is wrong with the test, if it gives no answer. Nobody has asked for it."""
    if problems := evidence.own.problems:
        side = "base" if problems[BASE] else "head"
        hangs = any(isinstance(problem, TimedOutError) for problem in problems)
        return f"{'hang' if hangs else 'do not pass'} on {side}"
    is_open = judging.of_case(evidence, terms).state in (State.OPEN, State.CLOSE_CALL)
    ratio = evidence.own.judgement.ratio or 1
    return f"scatter too much, around {ratio:.2f}x" if is_open else ""
