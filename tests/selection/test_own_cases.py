"""The repository's own tests, scratch files, and a tensordict for each side."""

import shlex
import textwrap

import pytest
from fakes import Checkout, write
from forked import HANG

WORK = "import time\ndef work(): time.sleep({})\ndef value(): return {}\nVALUE = 1\n"
TESTS = """
import time, pytest, torchrl
@pytest.mark.parametrize("size", [1])
def test_timed(benchmark, slow_fixture, size):
    assert benchmark(lambda: torchrl.work() or size) == 1
def test_pedantic(benchmark):
    benchmark.pedantic(lambda rows: rows.pop() and torchrl.work(), setup=lambda: (([1],), {}))
def test_plain(slow_fixture): torchrl.work()
def test_new(benchmark): benchmark(torchrl.added)
def test_wrong(benchmark): assert benchmark(torchrl.value) == 1
@pytest.mark.skip(reason="not here")
def test_skipped(): pass
"""
FILE = "pytest:benchmarks/test_x.py"


@pytest.fixture
def branch(checkout, with_pytest):
    checkout.commit({"torchrl/work.py": WORK.format(0.001, 1), "benchmarks/__init__.py": ""})
    checkout.git("switch", "-c", "opt")
    conftest = "import time, pytest\n@pytest.fixture\ndef slow_fixture(): time.sleep(0.1)"
    files = {"benchmarks/test_x.py": TESTS, "benchmarks/conftest.py": conftest}
    checkout.commit(files | {"torchrl/work.py": WORK.format(0.001, 2) + "def added(): pass"})


def rows(project):
    return {case["name"].rpartition("::")[2]: case for case in project.report()["cases"]}


def test_tests_run_under_real_pytest_on_both_sides(project, checkout, branch):
    before = checkout.snapshot()
    project.asv("continuous", "main", "HEAD", "--quick", "-b", FILE, status=1)
    assert {name: row["verdict"] for name, row in rows(project).items()} == {
        **dict.fromkeys(["test_timed[1]", "test_pedantic", "test_plain"], "undecided"),
        **{"test_new": "new", "test_wrong": "broken", "test_skipped": "skipped"},
    }
    assert checkout.snapshot() == before
    output = project.run("torchrl-asv", "explain", "main", "HEAD", "-b", f"{FILE}::test_pedantic")
    assert "Python calls" in output


def test_only_a_timed_call_pays_for_its_workers_imports(project, checkout, branch):
    test = """
import multiprocessing, os, torchrl
def probe(): return os.getppid(), torchrl.__file__
def spawns():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        parent, origin = pool.apply(probe)
    assert origin == torchrl.__file__
    return parent == os.getpid()
def test_a(benchmark):
    assert not spawns()
    calls = []
    benchmark(lambda: calls.append(spawns()))
    assert calls == [False, True]
"""
    checkout.commit({"benchmarks/test_z.py": test})
    arguments = ("continuous", "main", "HEAD", "--quick", "-b", "pytest:benchmarks/test_z.py")
    project.asv(*arguments, status=2)
    assert rows(project)["test_a"]["reason"].startswith("it runs")


def test_a_hanging_test_costs_that_case_only(project, checkout, branch, hangs):
    checkout.commit({"test_z.py": f"{HANG}def test_a(): hang()\ndef test_b(): pass"})
    arguments = ("continuous", "main", "HEAD", "--quick", "-b", "pytest:test_z.py")
    project.asv(*arguments, status=2, TORCHRL_ASV_TIMEOUT=500)
    hanging, other = rows(project)["test_a"], rows(project)["test_b"]
    assert (hanging["verdict"], other["verdict"]) == ("failed", "undecided")
    assert "timed out after 500 s" in hanging["reason"] and other["reason"].startswith("it runs")


NEW = """
import pytest, torchrl
NOW = [0]
@pytest.mark.parametrize("size", [1])
@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.benchmark(timer=lambda: NOW[0])
def test_new(benchmark, size, cached):
    benchmark(lambda: NOW.insert(0, NOW.pop() + (torchrl.added() or 1 + cached) / 64))
"""


def test_new_tests_are_timed_on_head_and_lead_to_versus(project, checkout, branch):
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic="import torchrl\ndef track_it(): return torchrl.work() or 1")
    checkout.commit({"benchmarks/test_x.py": NEW})
    output = project.asv("continuous", "main", "HEAD")
    new = [row["head"] for row in rows(project).values() if row["verdict"] == "new"]
    assert new == [1 / 64, 2 / 64] and "No case runs" not in output
    (versus,) = (line.strip() for line in output.splitlines() if "torchrl-asv versus" in line)
    table = project.run(*shlex.split(versus))
    assert "| `1` | 15.6ms | 31.2ms | 2.00x slower" in table and "`cached=True`" in table


def test_a_function_that_no_test_names_gets_a_scratch_file_to_start_from(project, checkout):
    checkout.commit({"torchrl/work.py": WORK.format(0, 1)})
    checkout.commit({"torchrl/work.py": WORK.format(0, 2)})
    project.suite(basic="import torchrl\ndef track_it(): return torchrl.work() or 1")
    output = project.asv("continuous", "HEAD", TORCHRL_ASV_SET="")
    starter = textwrap.dedent(output.partition("as try.py\n")[2].partition("  TORCHRL_ASV")[0])
    write(project.path, {"try.py": starter.replace("...", "()")})
    project.asv(
        "continuous", "HEAD", "--quick", "-b", "extra", TORCHRL_ASV_EXTRA="try.py", status=2
    )
    assert rows(project)["extra.try.Try.time_call"]["reason"].startswith("it runs")


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        (f"{FILE}::test_absent", "no test has that name"),
        ("pytest:nowhere.py", "has no nowhere.py"),
        ("pytest:test_z.py", "No module named 'absent'. Add the package to `matrix`"),
    ],
)
def test_a_test_that_cannot_be_collected_is_one_message(project, checkout, branch, pattern, words):
    checkout.commit({"test_z.py": "import absent"})
    assert words in project.refused("continuous", "main", "HEAD", "-b", pattern)


def test_a_scratch_file_is_always_affected_and_never_stored(project, checkout):
    variables = {"TORCHRL_ASV_SET": "", "TORCHRL_ASV_EXTRA": "my try.py"}
    write(project.path, {"my try.py": "import torchrl\ndef track_it(): return torchrl.VALUE"})
    head = checkout.commit({"torchrl/work.py": "VALUE = 1  # A comment."})
    project.asv("continuous", "HEAD", **variables)
    assert rows(project)["extra.my_try.track_it"]["verdict"] == "same"
    project.asv("run", **variables)
    assert list(project.results(head)) == ["basic.track_value"]
    for text in ("def time_it(:", "import absent\ndef time_it(): pass"):
        write(project.path, {"my try.py": text})
        assert "my_try.py of TORCHRL_ASV_EXTRA" in project.refused(
            "continuous", "HEAD", **variables
        )


def test_each_side_has_its_own_tensordict(project, tmp_path):
    theirs = Checkout(tmp_path / "tensordict")
    setup = "from setuptools import setup\nsetup(name='tensordict', packages=['tensordict'])"
    theirs.commit({"setup.py": setup, "tensordict/__init__.py": "def f(): return 1\ndef g(): 1"})
    write(theirs.path, {"tensordict/__init__.py": "def f(): return 2\ndef g(): 1"})
    project.suite(
        basic="from tensordict import *\ndef track_f(): return f()\ndef track_g(): return not g()"
    )
    variables = {"TORCHRL_ASV_SET": "", "TORCHRL_ASV_TENSORDICT": theirs.path}
    variables["TORCHRL_ASV_BASE_TENSORDICT"] = f"{theirs.path}@main"
    output = project.asv("continuous", "main", "main", status=1, **variables)
    assert project.report()["changed"] == ["tensordict/__init__.py::f"]
    assert rows(project)["basic.track_g"]["unaffected"] and output.count("Building tensordict") == 1
    variables["TORCHRL_ASV_BASE_TENSORDICT"] += "x"
    assert "no revision 'mainx'" in project.refused("continuous", "main", "main", **variables)


def test_find_goes_on_into_tensordict(project, checkout, tmp_path):
    theirs = Checkout(tmp_path / "tensordict")
    setup = "from setuptools import setup\nsetup(name='tensordict', packages=['tensordict'])"
    theirs.commit({"setup.py": setup, "tensordict/__init__.py": "V = '2025.2.1'"}, "2025-01-31")
    line = [
        theirs.commit({"tensordict/__init__.py": f"V = '2025.2.{v}' # {day}"}, f"2025-02-0{day}")
        for day, v in ((2, 1), (3, 5), (4, 5))
    ]
    project.suite(basic="import tensordict\ndef track_it(): return int(tensordict.V[-1])")
    checkout.commit({"torchrl/work.py": "VALUE = 2"}, "2025-02-06")
    arguments = ("find", "HEAD~..HEAD", "track_it")
    assert "set TORCHRL_ASV_TENSORDICT_REPO" in project.asv(*arguments)
    project.asv(*arguments, TORCHRL_ASV_TENSORDICT_REPO=theirs.path)
    (culprit,) = project.report()["culprits"]
    assert [entry["commit"] for entry in culprit["tensordict_commits"]] == [line[1]]


AS_UNDER_PYTEST_BENCHMARK = """
import itertools, unittest, pytest, torchrl, yaml
def test_stats(benchmark):
    benchmark(torchrl.value)
    assert benchmark.stats["mean"] > 0 and benchmark.stats.stats.rounds
def test_keyword(benchmark): assert benchmark(lambda call, fixture: call, call=2, fixture=1) == 2
@pytest.mark.filterwarnings("error")
def test_strict(benchmark): benchmark(torchrl.value)
class Old(unittest.TestCase):
    def setUp(self): self.ready = True
    def test_method(self): self.assertTrue(self.ready)
async def test_async(): assert False
def test_coroutine(benchmark): benchmark(test_async)
NOW = [0]
@pytest.mark.benchmark(timer=lambda: NOW[0])
def test_timer(benchmark): benchmark(lambda: NOW.insert(0, NOW.pop() + torchrl.value() / 64))
"""


def test_tests_behave_as_under_pytest_benchmark(project, checkout, branch):
    checkout.commit({"test/test_z.py": AS_UNDER_PYTEST_BENCHMARK})
    arguments = ("continuous", "main", "HEAD", "-b")
    project.asv(*arguments, "pytest:test/test_z.py", "--quick", status=2)
    reasons = {name: row["reason"] for name, row in rows(project).items()}
    refused = [name for name, reason in reasons.items() if "it is async" in reason]
    assert refused == ["test_async", "test_coroutine"]
    assert sum(reason.startswith("it runs") for reason in reasons.values()) == 5
    project.asv(*arguments, "pytest:test/test_z.py::test_timer", "-a", "rounds=4", status=1)
    assert [rows(project)["test_timer"][side] for side in ("base", "head")] == [1 / 64, 2 / 64]


def test_a_scratch_file_has_what_torchrls_tests_import(project, checkout, branch):
    write(project.path, {"try.py": "import pytest, yaml\ndef track_it(): return 1"})
    project.asv("continuous", "main", "HEAD", "-b", "extra", TORCHRL_ASV_EXTRA="try.py")
    assert rows(project)["extra.try.track_it"]["verdict"] == "same"


def test_a_slower_fixture_counts_as_setup(project, checkout, with_pytest):
    work = "import time\ndef make(): time.sleep({})\n"
    test = """
import itertools, pytest, torchrl
@pytest.fixture
def made(): torchrl.make()
@pytest.mark.benchmark(timer=itertools.count().__next__)
def test_it(benchmark, made): benchmark(int)
"""
    checkout.commit({"torchrl/work.py": work.format(0), "test/test_y.py": test})
    checkout.commit({"torchrl/work.py": work.format(0.5)})
    project.asv("continuous", "HEAD", "-b", "pytest:test/test_y.py", status=1)
    (row,) = project.report()["cases"]
    setup = row["measures"]["setup"]
    assert (row["verdict"], setup["verdict"]) == ("same", "slower")
    assert setup["head"] - setup["base"] > 0.25
