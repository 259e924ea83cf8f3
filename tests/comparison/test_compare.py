"""`asv continuous` on the stand-in. Its cases keep their own clock, so every figure is exact."""

import pstats
import signal

import pytest
from fakes import eventually, is_running, write
from forked import HANG

CLOCKED = """
import torchrl
class Work:
    params = ["changing", "steady"]
    now = 0.0
    def timer(self): return self.now
    def time_call(self, kind): self.now += 0.001 * (torchrl.VALUE if kind == "changing" else 1)
"""
CHANGING, STEADY = "basic.Work.time_call('changing')", "basic.Work.time_call('steady')"


@pytest.fixture
def branch(project, checkout):
    checkout.git("switch", "-c", "feature")
    return lambda value, more="": checkout.commit({"torchrl/work.py": f"VALUE = {value}\n{more}"})


def verdicts(project):
    return {case["name"]: case["verdict"] for case in project.report()["cases"]}


def compare(project, *more, status=0, **variables):
    return project.asv("continuous", "main", "HEAD", *more, status=status, **variables)


def test_a_slowdown_is_found_sized_and_reported_three_ways(project, checkout, branch):
    project.suite(basic=CLOCKED)
    head = branch(1.07)
    output = compare(project, status=1)
    assert verdicts(project) == {CHANGING: "slower", STEADY: "same"}
    data = project.report()
    case = data["cases"][0]
    assert (data["format"], data["head"]["commit"], case["upstream_ids"]) == (1, head, [])
    assert case["low"] < case["ratio"] == pytest.approx(1.07) and case["high"] > 1.07
    markdown = (project.path / ".asv/reports/latest.md").read_text()
    assert markdown.startswith(f"**Regression: `{CHANGING}` is 1.07x slower")
    for text in (output, markdown):
        assert "1.07x slower" in text
        assert f"asv find {checkout.first[:12]}..{head[:12]}" in text
    progress, _, shown = output.partition("\nRegression: ")
    assert f"1.07x slower: {CHANGING}" in progress
    assert len(set(progress.splitlines())) == len(progress.splitlines())
    assert STEADY not in shown and "\x1b" not in output and "\r" not in output
    assert not list(project.path.glob(".asv/results/*/*"))


def test_a_comment_is_measured_and_a_speedup_passes(project, branch):
    project.suite(basic=CLOCKED)
    branch(1, "# A comment.")
    assert STEADY in compare(project, "--no-only-changed")
    assert set(verdicts(project).values()) == {"same"}
    branch(0.5)
    assert "asv find --invert" in compare(project)
    assert verdicts(project)[CHANGING] == "faster"


def test_identical_builds_are_not_even_built(cold_project, checkout):
    checkout.git("switch", "-c", "docs")
    checkout.commit({"README.md": "More.", "docs/page.rst": ""})
    output = compare(cold_project)
    assert "identical Builds" in output and "Building" not in output
    assert cold_project.report()["identical"]


@pytest.mark.parametrize(("flag", "status"), [((), 1), (("--factor", "1.1"), 0), (("-f1.1",), 0)])
def test_only_a_typed_factor_moves_the_floor(project, branch, flag, status):
    branch(1.08)
    compare(project, *flag, status=status)
    assert verdicts(project) == {"basic.track_value": "slower" if status else "same"}


def test_one_commit_is_no_answer(project, checkout):
    for repo in (checkout.path, checkout.path.as_uri()):
        output = compare(project, status=2, TORCHRL_REPO=repo)
        assert "same commit" in output and "set TORCHRL_REPO" in output
        assert "same commit" in project.report()["error"]


def test_a_branch_as_base_means_the_merge_base_and_a_hash_does_not(project, checkout, branch):
    branch(1, "# A comment.")
    checkout.git("switch", "main")
    moved = checkout.commit({"torchrl/work.py": "VALUE = 0.5"})
    checkout.git("tag", "moved")
    checkout.git("switch", "feature")
    for arguments in (("main", "HEAD"), ("main...HEAD",), ("main..HEAD",)):
        assert "merge base" in project.asv("continuous", *arguments)
        assert project.report()["base"]["commit"] == checkout.first
    for base in (moved, "moved"):
        project.asv("continuous", base, "HEAD", status=1)
        assert project.report()["base"]["commit"] == moved
    assert "already part of main" in project.refused("continuous", "main", checkout.first)


def test_uncommitted_changes_warn_and_worktree_measures_them(project, checkout, branch):
    branch(1, "# A comment.")
    write(
        checkout.path,
        {"torchrl/work.py": "from .fresh import VALUE", "torchrl/fresh.py": "VALUE = 3"},
    )
    write(checkout.path, {"torchrl/csrc/fresh.h": ""})
    before = checkout.snapshot()
    assert "Uncommitted changes are not measured" in compare(project)
    project.asv("continuous", "main", "WORKTREE", status=1)
    assert project.report()["cases"][0]["ratio"] == pytest.approx(3)
    assert checkout.snapshot() == before


def test_sides_share_a_tensordict_unless_their_ranges_differ(project, checkout, branch):
    checkout.commit({"torchrl/work.py": "VALUE = 1 "}, date="2025-03-02")
    compare(project)
    assert {project.report()[side]["tensordict"] for side in ("base", "head")} == {
        "nightly-2025.3.1"
    }
    setup = (checkout.path / "setup.py").read_text().replace(">=0.7.0", ">=0.8.0")
    checkout.commit({"setup.py": setup}, date="2025-03-02")
    assert "different tensordicts" in compare(project)
    assert project.report()["base"]["tensordict"] == "nightly-2025.2.1"


def test_faults_cost_their_own_case_and_come_first(project, branch, hangs):
    project.suite(
        hanging=HANG,
        faults="""
        import os, torchrl
        from .hanging import hang
        HEAD = torchrl.VALUE != 1
        def track_crash(): return os.kill(os.getpid(), 9) if HEAD else 1
        def track_hang(): return hang() if HEAD else 1
        def track_new(): return getattr(torchrl, "ADDED", float("nan"))
        def track_mended(): return torchrl.ADDED
        def track_never(): raise ValueError("\\x1b[91m<b>`x`|</b>\\x1bc")
        class Skips:
            params = ["head", "both"]
            def setup(self, where):
                if HEAD or where == "both": raise NotImplementedError("API absent: Thing")
            def track_it(self, where): return 1
        """,
    )
    branch(5, "ADDED = 1")
    output = compare(project, status=1)
    assert verdicts(project) == {
        "basic.track_value": "slower",
        "faults.track_crash": "broken",
        "faults.track_hang": "broken",
        "faults.track_new": "new",
        "faults.track_mended": "failed",
        "faults.track_never": "failed",
        "faults.Skips.track_it('head')": "broken",
        "faults.Skips.track_it('both')": "skipped",
    }
    order = [
        "runs on base, but not on head; 3 more cases are broken or worse",
        "killed by signal 9",
        "Failed (2)",
        "Slower (1)",
        "Not timed",
        "Next",
    ]
    assert sorted(order, key=output.index) == order
    assert "\x1b" not in output
    markdown = (project.path / ".asv/reports/latest.md").read_text()
    assert "`` each side fails: ValueError: <b>`x`|</b> c ``" in markdown


def test_a_run_that_measured_nothing_never_passes(project, branch):
    project.suite(basic="def setup(): raise NotImplementedError('absent')\ndef time_a(): pass")
    branch(2)
    assert "nothing was measured" in compare(project, status=2)


def test_quick_gives_no_verdict_on_speed(project, branch):
    branch(5)
    assert "No verdict on speed" in compare(project, "--quick", status=2)
    assert [(c["verdict"], c["ratio"]) for c in project.report()["cases"]] == [("undecided", None)]


@pytest.mark.parametrize(
    "flag",
    [
        "--no-stats",
        "--append-samples",
        "--no-interleave-rounds",
        "-a repeat=3",
        "-a rounds=1",
        "--factor 0.5",
    ],
)
def test_flags_that_cannot_apply_are_refused_by_name(project, branch, flag):
    branch(2)
    assert flag.partition("=")[0].removesuffix(" 0.5") in compare(project, *flag.split(), status=2)


def test_flags_that_apply(project, branch):
    project.suite(
        basic="""
        import os
        def track_cpus():
            print("said aloud")
            return len(os.sched_getaffinity(0))
        """
    )
    branch(2)
    flags = ["-e", "-a", "rounds=5", "--cpu-affinity", "0", "-m", "mine", "--no-record-samples"]
    assert "said aloud" in compare(project, *flags)
    (case,) = project.report()["cases"]
    assert (case["pairs"], case["head"], project.report()["machine"]) == (5, 1, "mine")
    assert "samples" not in case


def test_memory_raw_and_cached_benchmarks_are_compared(project, branch):
    project.suite(
        basic="""
        import torchrl
        def peakmem_bytes(): b"x" * (10**8 * torchrl.VALUE)
        def timeraw_import(): return "import torchrl"
        class Cached:
            def setup_cache(self): return torchrl.VALUE
            def track_it(self, cache): return cache - 1
        """
    )
    branch(3)
    compare(project, "-a", "rounds=4", status=1)
    cases = {case["name"]: case for case in project.report()["cases"]}
    assert (
        cases["basic.peakmem_bytes"]["verdict"]
        == cases["basic.Cached.track_it"]["verdict"]
        == "slower"
    )
    assert cases["basic.timeraw_import"]["ratio"] > 0


def test_the_sides_take_turns_in_fresh_processes_and_the_idle_one_is_stopped(
    project, branch, tmp_path
):
    project.suite(
        basic=f"""
        import os, subprocess, time, psutil, torchrl
        LOG = {str(tmp_path / "log")!r}
        def setup():
            child = subprocess.Popen(["sleep", "600"])
            open(LOG + str(torchrl.VALUE), "w").write(str(child.pid))
        def track_turn():
            other = psutil.Process(int(open(LOG + str(3 - torchrl.VALUE)).read()))
            while other.status() != psutil.STATUS_STOPPED: time.sleep(0.01)
            facts = torchrl.VALUE, os.getppid(), os.environ["PYTHONHASHSEED"]
            print(*facts, len(os.sched_getaffinity(0)), file=open(LOG, "a"), flush=True)
            return 1
        """
    )
    branch(2)
    compare(project, "-a", "rounds=4")
    sides, servers, seeds, cores = zip(
        *map(str.split, (tmp_path / "log").read_text().splitlines()), strict=True
    )
    assert "".join(sides) == "12211221"
    assert (len(set(servers)), len(set(seeds)), set(cores)) == (8, 4, {"1"})
    assert sorted(set(map(int, seeds))) == project.report()["hash_seeds"]
    compare(project)
    assert not set(map(int, seeds)) & set(project.report()["hash_seeds"])


def test_ctrl_c_reports_what_is_known_and_leaves_nothing(project, branch, tmp_path):
    project.suite(
        later=f"""
        import os, time
        def setup(): os.mkdir(os.path.join({str(tmp_path)!r}, f"pid-{{os.getpid()}}"))
        def time_wait(): time.sleep(600)
        """
    )
    branch(2)
    process = project.start("asv", "continuous", "main", "HEAD")
    eventually(lambda: len(list(tmp_path.glob("pid-*"))) == 2)
    process.send_signal(signal.SIGINT)
    output, _ = process.communicate()
    assert process.returncode == 2 and "(interrupted)" in output
    assert [case["ratio"] for case in project.report()["cases"]] == [pytest.approx(2), None]
    assert not any(is_running(int(path.name[4:])) for path in tmp_path.glob("pid-*"))


def test_a_change_is_explained_and_its_cases_are_grouped(project, checkout):
    source = "def helper(): pass\ndef work():\n    for _ in range({0}): helper()\n    return {0}"
    checkout.commit({"torchrl/work.py": source.format(2)})
    checkout.git("switch", "-c", "feature")
    checkout.commit({"torchrl/work.py": "\n" + source.format(5)})
    project.suite(
        basic="import torchrl\nparams = range(32)\ndef track_it(n): return torchrl.work()"
    )
    output = compare(project, status=1)
    assert "also 31 more cases" in output
    why = project.report()["cases"][0]["why"]
    functions = {
        f["function"]: (f["file"], f["line"], f["code"], f["head_calls"]) for f in why["functions"]
    }
    assert functions == {
        "work": ("torchrl/work.py", 3, "edited", 1),
        "helper": ("torchrl/work.py", 2, "", 5),
    }
    assert why["python_calls"][1] - why["python_calls"][0] == 3
    assert "calls 2 to 5" in project.run(
        "torchrl-asv", "explain", "main", "HEAD", "-b", "track_it(0)"
    )
    profiles = list(project.path.glob(".asv/reports/profiles/*.prof"))
    assert len(profiles) == 2
    assert all("helper" in pstats.Stats(str(p)).get_stats_profile().func_profiles for p in profiles)


def test_rejected_commands_leave_the_last_real_report(project, branch):
    branch(2)
    compare(project, status=1)
    for _ in range(2):
        project.refused("continuous", "main", "nothing")
    reports = project.path / ".asv/reports"
    assert (reports / "latest.md").read_text().startswith("**No answer")
    assert (reports / "previous.md").read_text().startswith("**Regression")


RATES = """
import torchrl
def track_rate(): return 1000 * torchrl.VALUE
def track_score(): return 5 * torchrl.VALUE
def track_stalls(): return 3 * torchrl.VALUE
track_rate.unit = track_stalls.unit = "frames/s"
track_score.higher_is_better, track_stalls.higher_is_better = True, False
"""


def test_slower_always_means_worse(project, checkout, branch):
    project.suite(basic=RATES)
    fallen = branch(0.105)
    compare(project, status=1)
    assert [(c["verdict"], round(c["ratio"], 3)) for c in project.report()["cases"]] == [
        ("slower", 0.105),
        ("slower", 0.105),
        ("faster", 0.105),
    ]
    checkout.git("commit", "--allow-empty", "-m", "Accepted-Slowdown: rate up to 90%: too little")
    compare(project, "-b", "rate", status=1)
    assert "9.52x faster" in project.asv("continuous", fallen, checkout.first, "-b", "rate")
    branch(0.105, "# Later.")
    project.asv("find", "main..HEAD", "track_rate")
    assert [culprit["commits"] for culprit in project.report()["culprits"]] == [[fallen]]
