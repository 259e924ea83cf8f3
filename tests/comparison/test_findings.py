"""Only evidence clears: a run with a large slowdown never passes, wherever and however it ends."""

import dataclasses
import itertools
import os
import random
import types

import msgspec
import pytest
from simulate import SimulatedExecutor, case, comparison, normal, reported

from torchrl_asv.comparison.choosing import Choosing
from torchrl_asv.comparison.request import Request
from torchrl_asv.engine.outcomes import (
    HEAD,
    FailedError,
    KilledError,
    MachineFaultError,
    Outcome,
    TimedOutError,
)
from torchrl_asv.github import comment
from torchrl_asv.report.merge import merge
from torchrl_asv.report.model import Shard
from torchrl_asv.selection.contacts import NOT_EXECUTED, Contact
from torchrl_asv.selection.picks import Candidates
from torchrl_asv.stats.findings import Finding, State, exit_status
from torchrl_asv.stats.measures import MEASURES, MIB, Measure, Source
from torchrl_asv.suite.acceptance import Acceptance
from torchrl_asv.suite.cases import WHOLE_RUN
from torchrl_asv.support.budget import OutOfTime
from torchrl_asv.worker.protocol import Costs, SuiteSpec

SIZE = 3
FAILURES = (FailedError, TimedOutError, KilledError, MachineFaultError)


@dataclasses.dataclass
class World(SimulatedExecutor):
    """One case is three times as bad in its value or in one measure."""

    culprit: object = None
    measure: Measure | None = None
    # Cases that look worse in that measure than the culprit, until they get fresh pairs.
    decoys: tuple = ()
    # After so many tries the run is ended; after so many of its own, the culprit fails.
    tries_left: float = float("inf")
    ending: type = OutOfTime
    healthy_tries: float = float("inf")
    problems: tuple = ()

    def __post_init__(self):
        self.costs = self.paid

    def paid(self, task, side):
        costs = Costs(calls=1)
        for measure, row in MEASURES.items():
            size, sign = 1, 0
            if side == HEAD and measure == self.measure:
                if task.case == self.culprit:
                    size, sign = SIZE, 1
                elif task.case in self.decoys and not task.measure:
                    size, sign = 2 * SIZE, 2
            if row.source != Source.LOOP or task.measure == measure:
                level = 600 * MIB if measure != Measure.PAGE_FAULTS else 1e6
                costs.values[measure] = level / size if row.higher_is_better else level * size
            if row.source == Source.LOOP and row.witnesses:  # only a witness shows it
                costs.signs[row.witnesses[0].sign] = {"f": sign}
        return costs

    def spend_try(self):
        if self.tries_left <= 0:
            raise self.ending
        self.tries_left -= 1

    def outcome(self, task, round_number):
        self.spend_try()
        if task.case == self.culprit:
            self.healthy_tries -= 1
            if self.healthy_tries < 0:
                return Outcome(task, problems=list(self.problems), round_number=round_number)
        return super().outcome(task, round_number)


def drawn_case(draw, number):
    kind = draw.choice(["time", "time", "time", "track", WHOLE_RUN])
    made = case(f"case{number}", kind)
    workers = kind == WHOLE_RUN or draw.random() < 0.1
    spec = SuiteSpec(f"module{number}", made.name)
    return dataclasses.replace(made, spec=spec, multiprocess=workers)


def by_traces(draw, world, cases):
    """The cases are traced a few at a time, and the run may end there too."""
    candidates = Candidates(nominated={each: ["edit"] for each in cases})
    candidates.waiting = dict(candidates.nominated)

    def contact(each):
        if each == world.culprit:  # it executes a statement of its own, or its trace shows a cost
            sign = draw.choice([{"reached": frozenset("x")}, {"costs_more": True}])
            return Contact(frozenset([1]), runs=["edit"], **sign)
        if each != cases[0] and draw.random() < 0.3:
            return Contact(cleared=NOT_EXECUTED)
        return Contact(frozenset([draw.choice([1, 2])]), runs=["edit"], shares={"edit": 0.5})

    def advance(_):
        for each in list(candidates.waiting)[:4]:
            world.spend_try()
            candidates.contacts[each] = contact(each)
            del candidates.waiting[each]

    return lambda sampling: Choosing(sampling, candidates, advance)


def test_a_case_from_the_search_is_timed_if_its_trace_costs_more():
    *nominees, found = (case(f"case{number}", "time") for number in range(4))
    candidates = Candidates(nominated={each: ["edit"] for each in nominees})
    for each, share in {**dict.fromkeys(nominees, 0.6), found: 0.15}.items():
        candidates.contacts[each] = Contact(
            frozenset([1]), runs=["edit"], shares={"edit": share}, costs_more=True
        )
    assert found in candidates.to_time()


def test_a_slow_case_that_barely_meets_the_edit_waits_for_the_other_traces():
    slow, quick = case("slow", "time"), case("quick", "time")
    candidates = Candidates({slow: 99, quick: 1}, [slow], {slow: ["edit"]}, {quick: ["edit"]})
    candidates.contacts[slow] = Contact(frozenset([1]), runs=["edit"], shares={"edit": 0.001})
    steps = []

    def advance(_):
        steps.append("trace")
        candidates.waiting.clear()

    sampling = types.SimpleNamespace(policy=None, gather=lambda _: steps.append("time"))
    choosing = Choosing(sampling, candidates, advance)
    choosing.has_failed_late = lambda: False
    choosing.run()
    assert steps == ["trace", "time"]


def run(draw, folder, planted=True, ended=True, percent=None):
    """The status of the merge of a run's shards. The pull request's comment must agree."""
    cases = [drawn_case(draw, number) for number in range(draw.choice([1, 3, 12, 25]))]
    culprit = draw.choice(cases) if planted else None
    measure = draw.choice([None, draw.choice(list(Measure))])
    sources = {
        each: normal(draw, 0.005, SIZE if each == culprit and not measure else 1) for each in cases
    }
    accepted = [Acceptance("", frozenset([culprit.name]), percent, "")] if percent else []
    shards = draw.choice([1, 1, 3])
    parts = [cases[number::shards] for number in range(shards)]
    for number, part in enumerate(parts, 1):
        world = World(sources, draw.choice([1, 60]), draw.choice([1, 2]), culprit=culprit)
        world.measure, world.decoys = measure, draw.sample(cases, min(len(cases), 5))
        if measure == Measure.LARGE:
            world.scales = dict.fromkeys([culprit, *world.decoys], 30)
        how = draw.choice(["budget", "interrupt", "failure", "none"]) if ended else "none"
        if how in ("budget", "interrupt"):
            world.ending = OutOfTime if how == "budget" else KeyboardInterrupt
            world.tries_left = draw.randrange(5 * len(part) + 12)
        if how == "failure":
            error = draw.choice(FAILURES)("it ended")
            world.healthy_tries = draw.randrange(6)
            world.problems = draw.choice([(error, error), (error, None), (None, error)])
        choose = draw.choice([None, by_traces(draw, world, part)])
        report = reported(world, part, Request("a", "b").policy(len(cases)), accepted, choose)
        report.shard = Shard(number, [{each.name: [] for each in some} for some in parts])
        (folder / f"{number}.json").write_bytes(msgspec.json.encode(report))
    merged = merge([folder / f"{number}.json" for number in range(1, shards + 1)])
    assert shards > 1 or merged.exit_status == report.exit_status
    (folder / "merged.json").write_bytes(msgspec.json.encode(merged))
    posted = comment.checked(folder / "merged.json", merged.head.commit, "owner/rl")
    assert posted.exit_status == merged.exit_status
    return merged.exit_status


SEEDS = range(int(os.environ.get("FINDINGS_SEEDS", 300)))


def test_a_large_slowdown_never_passes(tmp_path):
    statuses = {seed: run(random.Random(seed), tmp_path) for seed in SEEDS}
    assert [seed for seed, status in statuses.items() if status == 0] == []
    assert set(statuses.values()) == {1, 2}


@pytest.mark.parametrize(
    ("options", "status"),
    [({}, 1), ({"percent": 250}, 0), ({"percent": 150}, 1), ({"planted": False}, 0)],
    ids=["found", "accepted", "beyond the trailer", "only decoys"],
)
def test_a_run_that_is_left_to_finish_has_its_answer(tmp_path, options, status):
    found = {run(random.Random(seed), tmp_path, ended=False, **options) for seed in range(25)}
    assert found == {status}


def test_a_gain_at_its_floor_gets_few_pairs():
    at_floor = 600 * MIB / MEASURES[Measure.KEPT].floor
    fresh = itertools.cycle([0.9 * at_floor, 1.1 * at_floor])

    def costs(task, side):
        on_head = next(fresh) if task.measure and side == HEAD else 0.9 * at_floor
        return Costs({Measure.KEPT: on_head if side == HEAD else 600 * MIB}, calls=1)

    report = comparison([normal(random.Random(0), 0.005)], costs=costs)
    assert (report.exit_status, report.cases[0].measures[Measure.KEPT].pairs) == (0, 8)


def test_a_trailers_limit_is_of_the_printed_ratio():
    setup = case("setup")
    world = SimulatedExecutor({setup: lambda: 1})
    world.costs = lambda _, side: Costs({Measure.SETUP: [0.02, 0.07][side]})
    for percent, status in ((50, 1), (260, 0)):
        accepted = [Acceptance("", frozenset([setup.name]), percent, "")]
        report = reported(world, [setup], Request("a", "b").policy(1), accepted)
        assert report.cases[0].measures["setup"].ratio == pytest.approx(3.5)
        assert report.exit_status == status


@pytest.mark.parametrize(("state", "status"), [(State.CLOSE_CALL, 0), (State.OPEN, 2)])
def test_the_allowance_is_only_for_cases_that_had_their_pairs(state, status):
    assert exit_status([Finding(state), *[Finding(State.CLEARED)] * 107]) == status
