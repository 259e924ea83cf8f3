"""The table by area: its figures, each package's share, and its place in a comparison."""

import dataclasses
import json
import signal
from collections import Counter
from types import SimpleNamespace

import msgspec
import pytest
from fakes import eventually, write
from reports import report, row, saved, typed
from simulate import SimulatedExecutor, case

from torchrl_asv.comparison import overview as overviews
from torchrl_asv.comparison import rows
from torchrl_asv.comparison.choosing import Choosing
from torchrl_asv.comparison.evidence import Evidence
from torchrl_asv.comparison.judging import Terms
from torchrl_asv.comparison.overview import Overview
from torchrl_asv.comparison.request import Request
from torchrl_asv.comparison.running import Ending
from torchrl_asv.comparison.sampling import Sampling
from torchrl_asv.engine.outcomes import FailedError
from torchrl_asv.engine.sampler import Measurement
from torchrl_asv.report import areas, render
from torchrl_asv.report.merge import merge
from torchrl_asv.selection import breadth
from torchrl_asv.selection.contacts import NOT_EXECUTED, Contact
from torchrl_asv.selection.footprints import Footprint
from torchrl_asv.selection.picks import Candidates
from torchrl_asv.suite.tasks import Reading, Task
from torchrl_asv.support import budget as budgets
from torchrl_asv.support.budget import Budget, OutOfTime

A, B = case("a"), case("b")
ABSENT = [FailedError("no such key"), None]


def build(torchrl, tensordict):
    folders = {"torchrl": torchrl, "tensordict": tensordict}
    return SimpleNamespace(folders=folders, tensordict=tensordict, runtime=None)


OWN, WITH_NEW, WITH_OLD = ((build("old", b), build("new", h)) for b, h in ("12", "22", "11"))


@dataclasses.dataclass
class World(SimulatedExecutor):
    """What the cases give depends on the sides' tensordicts."""

    by_tensordicts: dict = dataclasses.field(default_factory=dict)
    tries: Counter = dataclasses.field(default_factory=Counter)

    def pairs(self, builds, plan, wanted):
        tensordicts = "".join(each.tensordict for each in builds)
        self.sources = self.by_tensordicts[tensordicts]
        for outcome in super().pairs(builds, plan, wanted):
            self.tries[tensordicts] += 1
            yield outcome


def overview(crossings=(), builds=OWN, **ratios):
    """A keyword such as `on_12` holds what each case gives with those tensordicts."""
    sources = {
        key.removeprefix("on_"): {
            each: value if callable(value) else lambda value=value: value
            for each, value in zip((A, B), values, strict=True)
        }
        for key, values in ratios.items()
    }
    policy = Request("a", "b").policy(2)
    sampling = Sampling(World({}, by_tensordicts=sources), builds, policy, Terms(policy.judge.rule))
    evidence = {each: Evidence(Measurement(Task(each, None, Reading.COSTS))) for each in (A, B)}
    return Overview(sampling, {"losses": ["a", "b"]}, evidence, iter(crossings))


def reported(found):
    made, sampling = typed(report()), found.sampling
    made.base.tensordict, made.head.tensordict = (each.tensordict for each in sampling.builds)
    made.cases = rows.of_cases(list(found.evidence.values()), sampling.terms, sampling.policy)
    found.add_to(made)
    return made


def markdown(made):
    return render.markdown(made, [s for s in areas.sections(made) if s.items])


def test_each_package_gets_its_share_and_a_case_may_take_either_tensordict():
    found = overview([WITH_NEW, WITH_OLD], on_12=(1.2, 1.2), on_22=(0.4, ABSENT), on_11=(9, 1.6))
    found.measure()
    (area,) = (made := reported(found)).areas
    assert (area.cases, area.ratio, area.torchrl_ratio) == pytest.approx((2, 1.2, 0.8))
    line = "| losses | 1.20x slower | 1.18x to 1.22x slower | 1.25x faster | 1.50x slower | 2 |"
    assert line in markdown(made)
    shown = render.terminal(made, list(areas.sections(made))).splitlines()[:-1]
    assert "  losses  1.25x faster  1.50x slower" in shown and max(map(len, shown[1:])) < 60
    assert found.sampling.executor.tries["11"] == overviews.PAIRS


def test_a_share_rests_on_all_cases_of_its_area_or_the_report_says_why_there_is_none():
    found = overview(["it does not import", WITH_OLD], on_12=(2, 1), on_11=(1, ABSENT))
    found.measure()
    made = reported(found)
    assert made.areas[0].torchrl_ratio is None and "From TorchRL" not in markdown(made)
    assert "it does not import; base fails: no such key" in markdown(made)


def test_one_tensordict_needs_no_further_pairs_and_a_failed_case_is_left_out():
    found = overview(builds=WITH_NEW, on_22=(0.5, ABSENT))
    found.measure()
    made = reported(found)
    assert made.areas[0].torchrl_ratio == made.areas[0].ratio == pytest.approx(0.5)
    assert "| losses | 2.00x faster |" in markdown(made) and "| 1 of 2 |" in markdown(made)


def test_the_pairs_of_the_table_close_no_case_that_needs_more():
    scattered = iter([0.9, 1.1] * 50)
    found = overview(builds=WITH_NEW, on_22=(1, scattered.__next__))
    found.measure()
    steady, scattering = (made := reported(found)).cases
    assert (steady.finding, scattering.finding, scattering.pairs) == ("cleared", "open", 4)
    assert "| losses | unclear |" in markdown(made)
    found.decide()
    assert reported(found).cases[1].finding == "close call"


def test_a_trace_neither_repeats_those_pairs_nor_hides_what_they_show():
    found = overview(builds=WITH_NEW, on_22=(1, 2))
    found.measure()
    found.decide()
    tries = found.sampling.executor.tries.total()
    contacts = {A: Contact(frozenset([1]), runs=["edit"]), B: Contact(cleared=NOT_EXECUTED)}
    candidates = Candidates(nominated={A: ["edit"]}, contacts=contacts)
    choosing = Choosing(found.sampling, candidates, print, first=found.evidence)
    choosing.run()
    assert choosing.evidence() == list(found.evidence.values())
    assert [each.verdict for each in reported(found).cases] == ["same", "slower"]
    assert found.sampling.executor.tries.total() == tries


@pytest.mark.parametrize("seconds", [None, 1000])
def test_the_set_has_a_limit_unless_the_user_gives_one(seconds, monkeypatch):
    timers, ending = [], Ending()
    monkeypatch.setattr(budgets.signal, "setitimer", lambda _, left: timers.append(left))
    found, budget = overview(builds=WITH_NEW, on_22=(1, 1)), Budget(seconds)
    with ending.within(budget), found.first(budget):
        raise OutOfTime
    assert timers[0] == pytest.approx(seconds or overviews.SET_SECONDS, rel=0.5)
    assert (len(found.notes), len(ending.notes)) == ((0, 1) if seconds else (1, 0))


def test_a_budget_that_has_run_out_between_two_steps_ends_the_next():
    with (ending := Ending()).within(Budget(1e-9)):
        while True:
            pass
    assert "ran out" in ending.notes[0]


def test_shards_give_one_table_even_if_one_ended_before_the_choice(tmp_path):
    members = {"losses": ["a", "b"], "<b>": []}
    unrun = {"name": "c", "verdict": "undecided"}
    parts = [
        ([row("a", "faster", 0.5), unrun], {"plan": [{"a": [], "c": []}, {}], "has_chosen": False}),
        ([row("b", "faster", 0.125)], {"plan": [{}, {"b": []}]}),
    ]
    for number, (cases, shard) in enumerate(parts, 1):
        facts = report(*cases, shard=shard | {"number": number})
        facts["areas"] = msgspec.to_builtins(areas.of_rows(members, typed(facts).cases))
        saved(tmp_path / f"{number}.json", facts | ({"changed": ["f"]} if number == 2 else {}))
    merged = merge([tmp_path])
    assert merged.exit_status == 2
    assert "| losses | 4.00x faster |" in markdown(merged)
    assert "| `<b>` | not measured |" in markdown(merged)


@pytest.mark.parametrize(
    ("edits", "reached", "is_broad"), [(25, 6, True), (24, 10, False), (25, 5, False)]
)
def test_a_change_is_broad_if_many_of_its_edits_run_and_in_most_cases(edits, reached, is_broad):
    cases, run = [case(f"case{n}") for n in range(10)], frozenset(map(str, range(edits)))
    guide = {
        c.name: Footprint("", run if n < reached else frozenset()) for n, c in enumerate(cases)
    }
    assert breadth.reach_most(set(map(str, range(100))), cases, [guide]) == is_broad


SUITE = """
import tensordict, torchrl
def track_area(): return torchrl.f0() * (3 if tensordict.V == "0.7.0" else 1)
def track_other(): return torchrl.f1()
"""


@pytest.fixture
def commits(project, checkout):
    def work(value):
        functions = (f"def f{n}(): return {value}\n" for n in range(breadth.MANY_EDITS))
        return {"torchrl/work.py": "".join(functions)}

    project.suite(basic=SUITE)
    write(project.path, {"benchmarks/areas.json": json.dumps({"losses": ["basic.track_area"]})})
    del project.variables["TORCHRL_ASV_SET"]
    return [checkout.commit(work(value)) for value in (1, 2)]


def test_a_budget_that_ends_before_the_choice_leaves_every_other_case_open(project, commits):
    mark = project.path / "mark"
    waits = f"import time\ndef track_area(): open({str(mark)!r}, 'w'), time.sleep(999)"
    project.suite(basic=SUITE + waits)
    variables = {"TORCHRL_ASV_BUDGET": 9999, "TORCHRL_ASV_SHARD": "1/1"}
    process = project.start("asv", "continuous", *commits, **variables)
    eventually(mark.exists)
    process.send_signal(signal.SIGALRM)  # as its timer does
    assert "ran out" in process.communicate()[0] and process.returncode == 2
    found = project.report()
    assert [each["finding"] for each in found["cases"]] == ["open", "open"]
    assert not found["shard"]["has_chosen"]


def test_a_broad_change_starts_with_the_table_as_the_overview_set_does(project, commits):
    variables = {"TORCHRL_ASV_SET": "overview", "TORCHRL_ASV_BASE_TENSORDICT": "0.7.0"}
    output = project.asv("continuous", *commits, **variables)
    assert "2.00x slower  3.00x faster" in output and "either package" not in output
    assert "| losses | 1.50x faster |" in (project.path / ".asv/reports/latest.md").read_text()

    output = project.asv("continuous", *commits, status=1)
    assert output.index("losses  2.00x slower") < output.index("Tracing")
    found = project.report()
    assert [(each["verdict"], each["pairs"]) for each in found["cases"]] == [("slower", 4)] * 2
    assert found["areas"][0]["torchrl_ratio"] == pytest.approx(2)
