"""The default set of `asv continuous`, on a stand-in whose cases count their own work."""

import json

import pytest
from fakes import write

WORK = """
NOW = [0.0]
def spend(seconds): NOW[0] += seconds
SIZE = 1
def hot(): return SIZE
def cold(): return 1
def unused(): return 1
def in_thread(): return 1
def in_fork(): return 1
def in_spawn(): return 1
def hub(): spend(0.002); return 1
class Env:
    def __init__(self): self.cost = 1
    def step(self): return self.cost
"""
# Profiles read a clock that only `spend` moves, so a case's share in a function is exact.
CORE = """
import cProfile, functools, multiprocessing, torchrl
CLOCK = functools.partial(torchrl.NOW.__getitem__, 0)
cProfile.Profile = functools.partial(cProfile.Profile, CLOCK)
from concurrent.futures import ThreadPoolExecutor
def track_hot(): return torchrl.hot() + torchrl.hub() - 1
def track_cold(): return torchrl.cold()
class Stepping:
    def setup(self): self.env = torchrl.Env()
    def track_step(self): return self.env.step()
def track_workers():
    with multiprocessing.get_context("fork").Pool(1) as forked:
        total = forked.apply(torchrl.in_fork)
    with multiprocessing.get_context("spawn").Pool(1) as spawned:
        total += spawned.apply(torchrl.in_spawn)
    return total + ThreadPoolExecutor().submit(torchrl.in_thread).result()
"""
WIDE = """
import collections, torchrl
About = collections.namedtuple("About", "set compiles")
class Wide:
    params = [0, 1, 2, 100, 200, "compiled"]
    def about(self, wait): return About("extended", wait == "compiled")
    def track_hub(self, wait):
        torchrl.spend(0 if wait == "compiled" else wait / 1000)
        return torchrl.hub()
"""
HOT, STEP, WORKERS = "basic.track_hot", "basic.Stepping.track_step", "basic.track_workers"


@pytest.fixture
def edit(project, checkout):
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic=CORE, wide=WIDE)
    checkout.commit({"torchrl/work.py": WORK})
    checkout.git("switch", "-c", "opt")

    def make(old, new):
        text = (checkout.path / "torchrl/work.py").read_text()
        assert old in text
        write(checkout.path, {"torchrl/work.py": text.replace(old, new)})

    return make


def affected(project):
    found = project.json("affected", "main", "WORKTREE")
    return found, {case["name"]: case["because"] for case in found["cases"]}


def compare(project, *more, **options):
    output = project.asv("continuous", "main", "WORKTREE", *more, **options)
    return output, project.report(), (project.path / ".asv/reports/latest.md").read_text()


def named(*functions):
    return [f"torchrl/work.py::{function}" for function in functions]


def test_setup_threads_and_workers_are_in_a_footprint(project, edit):
    for function in ("in_thread", "in_fork", "in_spawn", "unused"):
        edit(f"{function}(): return 1", f"{function}(): return 2")
    edit("self.cost = 1", "self.cost = 2")
    found, cases = affected(project)
    assert cases == {
        STEP: named("Env.__init__"),
        WORKERS: named("in_fork", "in_spawn", "in_thread"),
    }
    assert found["unreached"] == named("Env.__init__", "unused") and len(found["changed"]) == 5
    assert found["set_up_only"] == named("Env.__init__")


def test_the_report_says_what_ran_why_and_what_did_not(project, checkout, edit):
    edit("SIZE = 1", "SIZE = 2")
    edit("unused(): return 1", "unused(): return 2")
    write(checkout.path, {"torchrl/_torchrl.so": "stale"})
    output, report, markdown = compare(project, status=1, TORCHRL_REPO=checkout.path)
    assert report["summary"].startswith(f"Regression: `{HOT}` is 2.00x slower")
    assert report["summary"].endswith("this covers 1 of 2 changed statements.")
    rows = {case["name"]: case for case in report["cases"]}
    assert rows.pop(HOT)["because"] == named("<module>") and report["unreached"] == named("unused")
    assert [(row["verdict"], row["unaffected"]) for row in rows.values()] == [("skipped", True)] * 3
    assert "<main>" in report["base"]["label"] and str(checkout.path) in output
    assert "| Case | Before | After | Change |" in markdown and "work.py:7` in `unused" in markdown
    assert str(checkout.path.parent) not in markdown and "TORCHRL_REPO" not in markdown
    edit("SIZE = 2", "SIZE = 0.4")
    output, report, _ = compare(project, "--config", "asv.conf.json")
    assert report["summary"].startswith(f"Improvement: `{HOT}` is 2.50x faster")
    assert "nothing is slower by 5% or more in 1 case" in report["summary"]
    assert "2.00x slower in the run before" in output
    config = project.path / "asv.conf.json"
    assert f"torchrl-asv explain --config '{config}' " in output
    project.path = project.path.parent
    arguments = ("--config", config, "main", "WORKTREE", "-b", HOT)
    assert "Python calls" in project.run("torchrl-asv", "explain", *arguments)


def test_nothing_reached_is_said_in_so_many_words(project, edit):
    edit("SIZE = 1", "SIZE = 1  # A comment.")
    output, report, _ = compare(project)
    assert "no function differs" in report["summary"] and "Tracing" not in output
    edit("unused(): return 1", "unused(): return 2")
    output, report, _ = compare(project)
    assert (
        report["summary"].startswith("No case runs the changed code")
        and "work.py:7 in unused" in output
    )


def test_a_hub_gets_its_core_cases_and_the_three_that_depend_on_it_most(project, edit):
    edit("spend(0.002); return 1", "spend(0.002); return 1.0")
    found, cases = affected(project)
    assert set(cases) == {HOT, *(f"wide.Wide.track_hub({wait})" for wait in (0, 1, 2))}
    assert len(found["left_out"]) == 3
    for number in (1, 2, 3, 4, 5, 6):
        output, report, _ = compare(project, TORCHRL_ASV_SHARD=f"{number}/6")
        write(project.path, {f"shards/{number}.json": json.dumps(report)})
    output = project.run("torchrl-asv", "merge", "shards")
    merged = project.report()
    assert {case["name"] for case in merged["cases"] if case["pairs"]} > set(cases)
    assert "or more in 6 cases" in merged["summary"] and merged["unreached"] == []
    assert len(merged["cases"]) == 9 and "since they compile" in output
    markdown = (project.path / ".asv/reports/latest.md").read_text()
    assert "-b \"wide.Wide.track_hub('compiled')\"" in markdown


SPECS = """
class Spec:
    def project(self): spend(0.002); return 1
class Other(Spec):
    def __init__(self): pass
class Box(Spec):
    def __init__(self): pass
    def rand(self): spend(0.002); return 1
    # More.
"""
SPEC_CASES = """
import collections, torchrl
About = collections.namedtuple("About", "set compiles")
class Specs:
    params = [["Box.rand", "Other.project", "Box.project"], [1, 2, 3, 4]]
    def about(self, *_): return About("extended", False)
    def track_call(self, name, _):
        kind, method = name.split(".")
        torchrl.spend(0.02 * (name == "Box.project"))
        return getattr(getattr(torchrl, kind)(), method)()
"""


@pytest.mark.parametrize(
    "override",
    ["    def project(self): return 2", "def two(self): return 2\nBox.project = two"],
    ids=["method", "patch"],
)
def test_an_override_gets_the_cases_that_will_run_it(project, checkout, edit, override):
    project.suite(basic=CORE, wide=SPEC_CASES)
    checkout.git("switch", "main")
    checkout.commit({"torchrl/work.py": WORK + SPECS})
    edit("    # More.", override)
    found, cases = affected(project)
    assert sum("Box.project" in name for name in cases) == 3
    assert found["unreached"] == []


def test_a_new_function_is_reached_only_if_head_runs_it(project, edit):
    edit("def cold(): return 1", "def a(): 1\ndef b(): 1\ndef cold(): return a() or SIZE or b()")
    found, cases = affected(project)
    assert cases == {"basic.track_cold": named("a", "cold")} and found["unreached"] == named("b")


def test_a_base_that_has_moved_is_traced_where_it_may_differ(project, checkout, edit):
    edit("cold(): return 1", "cold(): return 2")
    affected(project)
    edit("cold(): return 2", "cold(): return unused()")
    checkout.git("branch", "--force", "main", checkout.commit({}))
    edit("unused(): return 1", "unused(): return 2")
    assert affected(project)[1] == {"basic.track_cold": named("unused")}


def test_bad_input_never_shrinks_the_selection(cold_project, checkout, edit):
    project = cold_project
    project.suite(crash="import os, torchrl\ndef track_it(): os.abort()")
    edit("cold(): return 1", "cold(): return 2")
    found, cases = affected(project)
    assert set(cases) == {"basic.track_cold", "crash.track_it"}
    assert "could not be traced" in found["notes"][0]
    for kept in project.path.glob(".asv/cache/entries/footprints/*.json"):
        kept.write_text(kept.read_text().replace("::cold", "::warm"))
    assert affected(project)[1] == cases
    for file in ("torchrl/never_imported.py", "torchrl/work.py"):
        write(checkout.path, {file: "def broken(:"})
        assert set(affected(project)[1]) == {*cases, HOT, STEP, WORKERS}


def test_find_probes_only_commits_that_reach_the_case(project, checkout, edit):
    line = []
    for number in range(1, 17):
        edit("def unused(): return", "def unused(): return 1 +")
        if number == 6:
            edit("cold(): return 1", "cold(): return 2")
        line.append(checkout.commit({}))
    assert "1 of 16 commits can reach" in project.asv("find", "main..HEAD", "track_cold")
    report = project.report()
    assert (report["culprits"][0]["commits"], report["builds"]) == ([line[5]], 4)


def test_help_and_list_are_ours(project, edit):
    text = " ".join(project.asv("continuous", "--help").split())
    assert "Default: 1.03 and 1.05" in text and "1.1" not in text and "--no-stats" not in text
    assert all(word in text for word in ("pytest:", "script:", "WORKTREE", "TORCHRL_ASV_BUDGET"))
    for program, first in (("asv", "continuous"), ("torchrl-asv", "init")):
        assert f"check a change:\n  {first} " in project.run(program, "--help")
    listed = project.json("list", "-b", "track_hot")
    assert [case["name"] for case in listed] == [HOT]


def test_coverage_of_classes_and_of_edits(project, checkout, edit):
    more = "class Idle:\n    def f(self): 1\nclass Gpu(Idle): pass\nclass Empty: pass\nclass Env:"
    edit("class Env:", more)
    edit("cold(): return 1", "cold(): return 2")
    checkout.commit({})
    write(project.path, {"benchmarks/uncovered.json": '{"Needs a GPU": ["*.Gpu"]}'})

    def coverage(*arguments):
        return project.json("coverage", *arguments)

    assert {c["name"]: c["cases"] or c["left_out"] for c in coverage("opt")["classes"]} == {
        "torchrl.work.Env": [STEP],
        "torchrl.work.Idle": "Not yet",
        "torchrl.work.Gpu": "Needs a GPU",
        "torchrl.work.Empty": "No hot path: it defines no method",
    }
    found = coverage("--edits", "main..opt")
    assert (found["changed"], found["unreached"]) == (named("Idle.f", "cold"), named("Idle.f"))


def test_the_row_that_reads_a_lost_name_is_chosen_and_broken(project, checkout, edit):
    rows = ", ".join(f"'row{n}': lambda: torchrl.hot()" for n in range(5))
    project.suite(
        basic=f"""
        import collections, torchrl
        class Table:
            rows = {{{rows}, "zzz": lambda: torchrl.cold()}}
            params = list(rows)
            def about(self, _): return collections.namedtuple("About", "set")("extended")
            def track_it(self, row): return self.rows[row]()
        """,
        wide="",
    )
    checkout.git("switch", "main")
    checkout.commit({"torchrl/__init__.py": "from .work import cold, hot"})
    write(checkout.path, {"torchrl/__init__.py": "from .work import hot"})
    _, report, _ = compare(project, status=1)
    broken = [case["name"] for case in report["cases"] if case["verdict"] == "broken"]
    assert broken == ["basic.Table.track_it('zzz')"]


def test_a_heavy_import_in_a_module_that_no_case_times_reaches_one_that_uses_it(project, edit):
    project.suite(basic="import torchrl\ndef track_it(): return torchrl.cold()", wide="")
    edit("SIZE = 1", "SIZE = 1\ntry: import heavy\nexcept ImportError: pass")
    found, cases = affected(project)
    assert len(cases) == 1 and found["unreached"] == []
