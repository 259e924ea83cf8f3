"""What `asv run` stores. The cases keep their own clock, and a variable stands for drift."""

import json
import shutil
import signal

import pytest
from fakes import eventually, write

DRIFTING = """
import os, torchrl
class Work:
    params = {params}
    param_names = ["size"]
    version = {version!r}
    now = 0.0
    def timer(self): return self.now
    def time_call(self, size):
        self.now += 0.001 * size * torchrl.VALUE * float(os.environ.get("DRIFT", 1))
"""
CALL = "basic.Work.time_call"


@pytest.fixture(autouse=True)
def drifting(project):
    project.suite(basic=DRIFTING.format(params=[1], version="1"))


def note(project, commit, name=f"{CALL}(1)"):
    return project.stored(commit)["torchrl_asv"]["cases"][name]


def test_drift_stays_out_of_the_stored_time_and_is_kept_beside_it(project, checkout):
    project.asv("run")
    second = checkout.commit({"torchrl/work.py": "VALUE = 1.1"}, date="2025-02-06")
    project.asv("run", "NEW", DRIFT=1.7)
    assert project.results(second)[CALL] == [pytest.approx(0.0011)]
    assert note(project, second)["raw"] == pytest.approx(0.0011 * 1.7)
    assert note(project, second)["reference"][:2] == [checkout.first, "nightly-2025.2.1"]
    about = project.stored(second)["torchrl_asv"]
    assert (about["tensordict"], about["torch"][:6]) == ("nightly-2025.2.5", "2.13.0")
    assert project.results(second, "version") == {CALL: "1"}
    project.asv("run", f"{checkout.first}^!", DRIFT=3)
    assert project.results(checkout.first)[CALL] == [pytest.approx(0.001)]
    assert "0 commits" in project.asv("run", "NEW")


def test_a_new_parameter_value_is_filled_and_a_new_version_restarts(project, checkout):
    second = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    project.asv("run", "main")
    project.suite(basic=DRIFTING.format(params=[3, 1], version="1"))
    project.asv("run", "main", "--skip-existing", DRIFT=10)
    assert project.results(second)[CALL] == pytest.approx([0.06, 0.002])
    assert note(project, second)["raw"] == pytest.approx(0.002)
    project.suite(basic=DRIFTING.format(params=[1], version="2"))
    project.asv("run", "--skip-existing", DRIFT=5)
    assert project.results(second)[CALL] == [pytest.approx(0.01)]
    assert note(project, second)["reference"][0] == second


def test_faults_are_stored_with_reasons_and_an_unreadable_suite_erases_nothing(project, checkout):
    project.asv("run")
    failing = checkout.commit({"torchrl/work.py": "VALUE = None"})
    unbuilt = checkout.commit({"torchrl/work.py": "("})
    project.asv("run", "NEW", status=2)
    assert "TypeError" in note(project, failing)["reason"]
    assert "does not import" in note(project, unbuilt)["reason"]
    before = project.results(checkout.first)
    write(project.path, {"benchmarks/basic.py": "class Work:\n    def time_call(self): ("})
    project.asv("run", f"{checkout.first}^!", status=2)
    assert project.results(checkout.first) == before
    assert json.loads((project.path / ".asv/results/benchmarks.json").read_text())[CALL]["params"]


def test_a_reference_that_left_the_repository_starts_a_new_series(project, checkout):
    gone = checkout.commit({"torchrl/work.py": "VALUE = 3"})
    project.asv("run")
    checkout.git("reset", "--hard", checkout.first)
    checkout.git("reflog", "expire", "--expire=now", "--all")
    checkout.git("gc", "--prune=now")
    assert f"{gone[:8]} has left the repository" in project.asv("run")
    assert note(project, checkout.first)["reference"][0] == checkout.first


def test_raw_times_never_share_a_file_or_a_line_with_paired_ones(project, checkout):
    project.asv("run")
    project.asv("run", TORCHRL_ASV_STOCK=1)
    assert len(list(project.path.glob(f".asv/results/*/{checkout.first[:8]}-*.json"))) == 2
    project.asv("publish")
    index = json.loads((project.path / ".asv/html/index.json").read_text())
    assert [params["times"] for params in index["graph_param_list"]] == ["paired", "raw"]


def test_unmodified_asv_reads_the_results(project, checkout):
    second = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    project.asv("run", "main", "--profile")
    assert project.results(second, "profile")[CALL]
    project.configure(checkout.path, plugins=[], environment_type="existing")
    assert "2.00" in project.asv("show", second)
    assert "| + " in project.asv("compare", checkout.first, second)
    project.asv("publish")
    (graph,) = project.path.glob(f".asv/html/graphs/*/*/**/{CALL}.json")
    assert "os-" not in str(graph)
    assert [value for _, (value,) in json.loads(graph.read_text())] == pytest.approx([1e-3, 2e-3])


def test_a_killed_run_keeps_finished_commits_and_the_next_goes_on(project, checkout, tmp_path):
    waiting = tmp_path / "waiting"
    project.suite(
        basic=f"""
        import os, time, torchrl
        def track_value():
            if torchrl.VALUE == 2 and not os.path.exists({str(waiting)!r}):
                os.mkdir({str(waiting)!r})
                time.sleep(600)
            return torchrl.VALUE
        """
    )
    second = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    process = project.start("asv", "run", "main")
    eventually(waiting.exists)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert "on 1 commit" in project.asv("run", "NEW")
    assert [project.results(c) for c in (checkout.first, second)] == [
        {"basic.track_value": [1]},
        {"basic.track_value": [2]},
    ]


@pytest.mark.parametrize("flag", ["--append-samples", "--interleave-rounds", "--set-commit-hash=x"])
def test_flags_that_cannot_apply_are_refused_by_name(project, flag):
    assert flag.partition("=")[0] in project.refused("run", flag)


def test_an_edited_recipe_restarts_its_own_series_alone(project, checkout):
    suite = """
        import collections
        class Table:
            params, version = ["kept", "edited"], "1"
            def about(self, row):
                return collections.namedtuple("About", "recipe")("{}" if row == "edited" else "a")
            def track_it(self, row): return 1
        """
    project.suite(basic=suite.format("a"))
    project.asv("run")
    project.suite(basic=suite.format("longer"))  # or Python may trust the old bytecode
    output = project.asv("run", "--skip-existing")
    assert "track_it('edited')" in output and "track_it('kept')" not in output


def test_a_build_that_fails_later_keeps_the_stored_results(project, checkout, tmp_path):
    checkout.commit({"torchrl/work.py": "import os\nVALUE = 1 / int(os.environ['FINE'])"})
    project.asv("run", FINE=1)
    before = project.results(head := checkout.git("rev-parse", "HEAD"))
    for proof in project.path.glob(".asv/cache/entries/proof-*"):
        shutil.rmtree(proof)
    assert "Kept from before" in project.asv("run", FINE=0, status=2)
    assert project.results(head) == before


@pytest.mark.parametrize(("error", "status"), [("OSError", 2), ("NotImplementedError", 0)])
def test_a_rerun_that_fails_or_skips_keeps_the_stored_value(project, checkout, error, status):
    raising = f"def setup(self, size):\n        if 'BAD' in os.environ: raise {error}\n    now ="
    project.suite(basic=DRIFTING.format(params=[1], version="1").replace("now =", raising))
    project.asv("run")
    before = note(project, checkout.first)
    assert "Kept from before: 1 result" in project.asv("run", BAD=1, status=status)
    assert project.results(checkout.first)[CALL] == [pytest.approx(0.001)]
    assert note(project, checkout.first) == before


def test_another_suite_leaves_the_first_on_the_site(project, checkout):
    project.asv("run")
    project.suite(basic="def track_other(): return 1")
    project.asv("run")
    (project.path / ".asv/.publishing-left").mkdir()
    project.asv("publish")
    cases = json.loads((project.path / ".asv/html/entry/cases-0.json").read_text())
    assert {name: row["state"] for name, row in cases.items()} == {
        f"{CALL}(1)": "ok",
        "basic.track_other": "ok",
    }
    assert not list(project.path.glob(".asv/.publishing-*"))


def test_a_shallow_clone_without_the_reference_is_refused(project, checkout, tmp_path):
    project.asv("run")
    checkout.commit({"torchrl/work.py": "VALUE = 2"})
    checkout.git("clone", "--depth=1", checkout.path.as_uri(), tmp_path / "shallow")
    assert "--unshallow" in project.refused("run", TORCHRL_REPO=tmp_path / "shallow")


def test_another_way_of_timing_is_not_stored(project):
    assert "false step" in project.refused("run", "-a", "number=1")
    project.asv("run", "-a", "number=1", "--dry-run")


def test_new_completes_an_interrupted_commit(project, checkout, tmp_path):
    waiting = tmp_path / "waiting"
    wait = f"os.path.exists({str(waiting)!r}) or os.mkdir({str(waiting)!r}) or time.sleep(99)"
    project.suite(basic=f"import os, time\ndef track_a(): return 1\ndef track_b(): return {wait}")
    process = project.start("asv", "run")
    eventually(waiting.exists)
    process.send_signal(signal.SIGINT)
    process.communicate()
    output = project.asv("run", "NEW")
    assert "track_b" in output and "track_a" not in output
    assert "on 0 commits" in project.asv("run", "NEW")


def test_the_reference_keeps_its_tensordict_when_the_checkout_is_edited(
    project, checkout, tmp_path
):
    setup = "from setuptools import setup\nsetup(name='tensordict', packages=['tensordict'])"
    write(ours := tmp_path / "td", {"setup.py": setup, "tensordict/__init__.py": "COST = 1"})
    project.suite(
        basic=DRIFTING.format(params=[1], version="1").replace("VALUE", "tensordict.COST")
    )
    project.asv("run", TORCHRL_ASV_TENSORDICT=ours)
    write(ours, {"tensordict/__init__.py": "COST = 2"})
    second = checkout.commit({"torchrl/work.py": "VALUE = 5"})
    project.asv("run", TORCHRL_ASV_TENSORDICT=ours)
    assert project.results(second)[CALL] == [pytest.approx(0.002)]
