"""Changed statements that no case executes are timed with the repository's own tests."""

from unittest import mock

import pytest
from fakes import write

from torchrl_asv.comparison import judging
from torchrl_asv.comparison.by_tests import ByTests
from torchrl_asv.comparison.evidence import Evidence
from torchrl_asv.engine.sampler import Measurement
from torchrl_asv.selection.tests_search import Find
from torchrl_asv.stats.measures import IN_TIMED_FUNCTION, MEASURES, Measure
from torchrl_asv.stats.rule import Rule
from torchrl_asv.stats.samples import Pair
from torchrl_asv.suite.tasks import Task
from torchrl_asv.support.budget import OutOfTime
from torchrl_asv.worker.protocol import Costs, Stay

WORK = """\
import sys, time
class Buffer:
    def add(self, kind):
        if kind == "rare":
            self.convert()
            self.rare = 1
    def convert(self):
        self.kept = 1
def send():
    return 1
def configure():
    return 2
def wait():
    return 3
def unused():
    return 4
def save():
    return 5
def checked():
    return 6
"""
TESTS = """
import pathlib, pytest, socket, time, torchrl
def test_add_rare_by_name_only(): torchrl.Buffer().add("plain")
@pytest.mark.parametrize("kind", ["plain", "rare"])
def test_kinds(kind):
    pathlib.Path("litter").write_text("")
    for _ in range(3):
        torchrl.Buffer().add(kind)
def test_send():
    socket.getaddrinfo("localhost", 80)
    torchrl.send()
def test_configure():
    pytest.importorskip("hydra")
    torchrl.configure()
def test_wait(monkeypatch):
    monkeypatch.setattr(time, "sleep", int)
    torchrl.wait()
def test_save():
    pathlib.Path(__file__).with_name("litter").write_text("")
    torchrl.save()
def test_checked(): assert torchrl.checked
def test_checked_by_its_value(a=0, b=0, c=0, d=0): assert torchrl.checked() == 6
"""
SUITE = "import torchrl\ndef track_add(): return torchrl.Buffer().add('plain') or 1"
CASE = "pytest:test/test_buffer.py::test_kinds[rare]@Buffer.add"
SLOWER = "self.rare = 1", "self.rare = time.sleep(0.005)"


@pytest.fixture
def compare(project, checkout, with_pytest):
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic=SUITE)
    checkout.commit({"torchrl/work.py": WORK, "test/test_buffer.py": TESTS})

    def compared(*edits, status, base=WORK):
        if base != WORK:
            checkout.commit({"torchrl/work.py": base})
        for old, new in edits:
            assert old in base
            base = base.replace(old, new)
        write(checkout.path, {"torchrl/work.py": base})
        checkout.commit({})
        before = checkout.snapshot()
        project.asv("continuous", "HEAD", status=status)
        assert checkout.snapshot() == before
        report = project.report()
        return report, {row["name"]: row for row in report["cases"] if row["in_function"]}

    return compared


def test_a_slower_branch_fails_and_other_commands_take_its_name(project, checkout, compare):
    report, tests = compare(SLOWER, status=1)
    assert list(tests) == [CASE] and report["unexecuted"] == report["untested"] == []
    row = tests[CASE]
    assert (row["verdict"], row["in_function"]["calls"]) == ("slower", [3, 3])
    assert row["head"] >= 0.005
    assert "Buffer.add" in project.run("torchrl-asv", "explain", "HEAD~", "HEAD", "-b", CASE)
    project.asv("find", "HEAD~..HEAD", CASE)
    assert project.report()["culprits"][0]["commits"] == [checkout.git("rev-parse", "HEAD")]
    assert "no function named" in project.refused("continuous", "HEAD", "-b", f"{CASE}x")


def test_work_that_moves_to_the_caller_is_no_change(compare):
    nap = "time.sleep(0.01)"
    base = WORK.replace("self.kept = 1", nap)
    moved = (nap, "self.kept = 1"), ("self.rare = 1", f"self.rare = {nap}")
    _, tests = compare(*moved, status=0, base=base)
    assert set(tests) <= {CASE}  # it may scatter, and is then dropped


def test_a_branch_that_holds_its_test_up_for_too_long_fails(compare):
    """Here it does so only while the test is tried, which keeps this one short."""
    nap = "time.sleep(99 if '_asv_probes' in sys.modules else 0.005)"
    _, tests = compare(("self.rare = 1", f"self.rare = {nap}"), status=1)
    assert list(tests) == [CASE]


@pytest.mark.parametrize(
    ("pairs", "is_open"), [([], False), ([Pair(1, 1.1)], False), ([Pair(1, 2)], True)]
)
def test_a_test_that_the_budget_cuts_short_is_open_only_if_it_looks_slower(pairs, is_open):
    def gather(evidence):
        evidence[0].own.pairs += pairs
        raise OutOfTime

    find = Find(mock.Mock(floor=IN_TIMED_FUNCTION), Stay(1, 1, [1], 1), 0.1)
    by_tests = ByTests(mock.Mock(changed={1: mock.Mock(raises=False)}, readers=()), lambda: [1])
    with pytest.raises(OutOfTime):
        by_tests.run(lambda _: mock.Mock(finds=[find]), lambda _: mock.Mock(gather=gather))
    assert bool(by_tests.evidence()) == is_open


def test_a_tests_slowest_runs_raise_no_suspicion():
    own = Measurement(Task(mock.Mock(floor=IN_TIMED_FUNCTION, row_of=MEASURES.get)))
    own.costs = [[Costs({Measure.P95: seconds}) for seconds in (0.001, 0.1)]]
    assert judging.of_measures(Evidence(own), judging.Terms(Rule(1))) == []


def test_what_stays_unexecuted_has_its_reason(project, compare):
    report, tests = compare(*((f"return {n}", f"return -{n}") for n in range(1, 7)), status=0)
    assert not list((project.path / ".asv/cache").resolve().glob("entries/tests-*/tree/*/litter"))
    reasons = {each["function"].rpartition(":")[2]: each["reason"] for each in report["untested"]}
    assert not tests and reasons == {
        "send": "its tests need a network",
        "configure": "its tests need hydra-core",
        "wait": "its tests patch it or the clock",
        "unused": "no test that was tried executes it",
        "save": "its tests need to write outside a temporary folder",
        "checked": "its tests fail",
    }
    assert report["without_test"] == ["torchrl/work.py::unused"] and report["tests"] == []
