"""`torchrl-asv schedule` against a local bare repository. Every run starts with no results."""

import json
import math
import shutil
import signal
from collections import Counter

import pytest
from fakes import eventually
from github_stand_in import REPOSITORY, TOKEN, serving

from torchrl_asv.git.command import git
from torchrl_asv.history.cells import Cell
from torchrl_asv.history.record import Record
from torchrl_asv.recording.planning import scheduled_places

CLOCKED = """
import os, pathlib, time, torchrl
class Work:
    now = 0.0
    def timer(self): return self.now
    def setup(self):
        if str(torchrl.VALUE) == os.environ.get("HANG_AT"):
            pathlib.Path(os.environ["HOME"], "hanging").touch()
            time.sleep(60)
        assert torchrl.VALUE
    def time_call(self): self.now += 0.001 * torchrl.VALUE * float(os.environ.get("DRIFT", 1))
"""


@pytest.fixture
def remote(project, tmp_path):
    project.suite(basic=CLOCKED)
    git(tmp_path, "init", "--bare", "the remote.git")
    return tmp_path / "the remote.git"


def add(checkout, *values):
    return [checkout.commit({"torchrl/work.py": f"VALUE = {value}"}) for value in values]


def command(project, remote, *options):
    shutil.rmtree(project.path / ".asv/results", ignore_errors=True)
    return "torchrl-asv", "schedule", remote, "-m", "github", *options


def on_remote(remote):
    names = git(remote, "ls-tree", "-r", "--name-only", "results").split()
    files = [json.loads(git(remote, "show", f"results:{name}")) for name in names]
    return {
        file["commit_hash"]: (file["results"]["basic.Work.time_call"][0] or [None])[0]
        for file in files
        if "commit_hash" in file
    }


@pytest.mark.parametrize(
    ("lacking", "backfill", "places"),
    [
        ([5, 5, 5, 5], 0, [0]),
        ([5, 5, 5, 5], 2, [0, 1, 2]),
        ([5, 5, 0, 5, 5], 1, [1, 0, 3]),
        ([5, 2, 0, 1, 0, 5], 0, [1, 0]),
        ([0, 0, 1, 0, 5, 5], 2, [2, 4]),
        ([0, 0], 3, []),
    ],
)
def test_new_commits_go_oldest_first_then_old_ones_newest_first(lacking, backfill, places):
    assert scheduled_places(lacking, 5, backfill) == places


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_loses_nothing_and_a_slower_runner_goes_on(
    project, checkout, remote, tmp_path, how
):
    commits = [checkout.first, *add(checkout, 2, 3)]
    process = project.start(*command(project, remote), HANG_AT=1)
    eventually((tmp_path / "hanging").exists)
    process.send_signal(how)
    process.communicate()
    assert process.returncode and set(on_remote(remote)) == set(commits[1:])
    commits += add(checkout, 4)
    assert "on 2 commits" in project.run(*command(project, remote), DRIFT=1.8)
    assert on_remote(remote) == pytest.approx({c: 0.001 * (n + 1) for n, c in enumerate(commits)})
    assert "asv/index.html" in git(remote, "ls-tree", "-r", "--name-only", "gh-pages")


def test_the_budget_leaves_the_rest_and_a_failure_is_stored_once(project, checkout, remote):
    broken, tip = add(checkout, 0, 2)
    output = project.run(*command(project, remote, "--minutes", "0"))
    assert "Left for the next run: 2 commits" in output and set(on_remote(remote)) == {tip}
    output = project.run(*command(project, remote, "--backfill", "1"), status=2)
    assert on_remote(remote)[broken] is None and "gh-pages branch" in output
    project.run(*command(project, remote, "--backfill", "1"))
    assert len(on_remote(remote)) == 3


def test_bad_input_is_refused_before_measuring(project, remote):
    for options, variables, message in (
        (["--minutes", "-1"], {}, "cannot be negative"),
        ([], {"TORCHRL_ASV_STOCK": 1}, "does not apply to a scheduled run"),
    ):
        assert message in project.run(*command(project, remote, *options), status=2, **variables)
    assert "not a git remote" in project.run(*command(project, "nowhere"), status=2)


WIDE = """
import torchrl
class Work:
    params = list(range(9))
    def track_it(self, n):
        hidden = float(open(torchrl.__file__.replace("__init__", "note")).readline()[1:])
        return torchrl.own() if n == 0 else torchrl.shared() * (hidden if n == 8 else 1)
"""


def test_the_default_set_audits_confirms_and_alerts(project, checkout, remote):
    """Case 8 reads a comment, which no selection can know."""
    project.suite(basic=WIDE)

    def source(comment, own):
        work = f"def own(): return {own}\ndef shared(): return 1\n"
        return {"torchrl/note.py": f"#{comment}\n", "torchrl/work.py": work}

    rows = [(1, 1), (2, 1), (2, 3), (2, "3 + 0"), (2, "3 + 0 + 0")]
    commits = [checkout.commit(source(*rows[0]))]
    with serving() as github:
        variables = {"TORCHRL_ASV_SET": "", "TORCHRL_ASV_ALERTS": REPOSITORY}
        variables |= {"GITHUB_TOKEN": TOKEN, "GITHUB_API_URL": github.url}
        project.run(*command(project, remote, "--backfill=0"), **variables)
        commits += [checkout.commit(source(*row)) for row in rows[1:]]
        project.run(*command(project, remote, "--backfill=0"), **variables)
        assert len(github.issues) == 2
    notes = project.stored(commits[2])["torchrl_asv"]["cases"]
    assert [note["why"] for note in notes.values()] == ["affected", "audit", "audit", "audit"]
    found = project.json("regressions", status=1)["regressions"]
    assert [
        (r["ratio"], r["commits"], r["confirmed"], r["missed_by_selection"]) for r in found
    ] == [
        (3, [commits[2]], True, False),
        (2, [commits[1]], True, True),
    ]


def test_a_worse_measure_is_a_regression_until_it_recovers(project, checkout, remote):
    project.suite(basic=CLOCKED.replace("* torchrl.VALUE", "* torchrl.cost()"))
    source = "VALUE = 1\ndef cost():\n    {}\n    return 1\n".format
    checkout.commit({"torchrl/work.py": source("pass")})
    with serving() as github:
        variables = {"TORCHRL_ASV_SET": "", "TORCHRL_ASV_ALERTS": REPOSITORY}
        variables |= {"GITHUB_TOKEN": TOKEN, "GITHUB_API_URL": github.url}
        project.run(*command(project, remote, "--backfill=0"), **variables)
        commit = checkout.commit({"torchrl/work.py": source("c = [bytes(10**5)]; c.append(c)")})
        project.run(*command(project, remote, "--backfill=0"), **variables)
        found = project.json("regressions", status=1)["regressions"]
        (found,) = (each for each in found if each["measure"] == "garbage")
        assert found["commits"] == [commit] and found["confirmed"] and len(github.issues) == 1
        assert found["command"].startswith("TORCHRL_ASV_MEASURE=garbage asv find")
        assert (
            "in its measure garbage" in (project.path / ".asv/html/entry/slow-0.json").read_text()
        )
        mended = checkout.commit({"torchrl/work.py": source("c = [bytes(10**5)]")})
        assert "Closed issue" in project.run(*command(project, remote, "--backfill=0"), **variables)
    assert {each["recovered_at"] for each in project.json("regressions")["regressions"]} == {mended}


KILLED_BEFORE_FINDINGS = """
import os, signal
from torchrl_asv import cli
from torchrl_asv.recording.costs import CostChecks
CostChecks.keep = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
cli.main()
"""


def test_a_kill_before_a_commits_findings_are_stored_leaves_it_to_the_next_run(
    project, checkout, remote
):
    project.suite(basic=CLOCKED.replace("* torchrl.VALUE", "* torchrl.cost()"))
    source = "VALUE = 1\ndef cost():\n    {}\n    return 1\n".format
    checkout.commit({"torchrl/work.py": source("pass")})
    project.variables["TORCHRL_ASV_SET"] = ""
    program, *words = command(project, remote, "--backfill=0")
    project.run(program, *words)
    commit = checkout.commit({"torchrl/work.py": source("c = [bytes(10**5)]; c.append(c)")})
    project.run("python", "-c", KILLED_BEFORE_FINDINGS, *words, status=-signal.SIGKILL)
    assert project.results(commit) == {"basic.Work.time_call": [pytest.approx(0.001)]}
    project.run(program, *words)
    found = project.json("regressions", status=1)["regressions"]
    assert [each["commits"] for each in found if each["measure"] == "garbage"] == [[commit]]
    assert "on 0 commits" in project.run(program, *words)


LATER = """
import os, torchrl
class Work:
    params = ["slower", "added", "broken"]
    now = 0.0
    def timer(self): return self.now
    def setup(self, name):
        with open(os.path.join(os.environ["HOME"], name), "a") as file:
            file.write(str(torchrl.VALUE))
            self.drift = 1 + 1e-7 * file.tell()
        if name == "added" and torchrl.VALUE == 1:
            raise NotImplementedError
        assert name != "broken" or torchrl.VALUE == 1
    def time_call(self, name): self.now += 0.001 * torchrl.VALUE * self.drift
"""


def test_a_new_series_starts_from_its_first_pairs(project, checkout, remote, tmp_path):
    (reference,) = add(checkout, 1)
    project.run(*command(project, remote, "--backfill=0"), TORCHRL_ASV_SET="")
    project.suite(basic=CLOCKED, later=LATER)
    (commit,) = add(checkout, 2)
    project.run(*command(project, remote, "--minutes=0"), status=2, TORCHRL_ASV_SET="")
    family = "later.Work.time_call"
    before, after = (project.stored(c)["results"][family][0] for c in (reference, commit))
    assert before == pytest.approx([0.001, math.nan, 0.001], rel=1e-4, nan_ok=True)
    assert after == [*[pytest.approx(0.002, rel=1e-4)] * 2, None]
    low, high = project.stored(reference)["results"][family][5:7]
    assert low[0] == high[0] == before[0]
    notes = project.stored(commit)["torchrl_asv"]["cases"]
    slower, added = notes[f"{family}('slower')"], notes[f"{family}('added')"]
    assert (slower["reference"][0], added["reference"][0]) == (reference, commit)
    # One more setup on each side is the one that traces the case. Two pairs read its measures.
    setups = Counter((tmp_path / "slower").read_text())
    assert setups == {"1": slower["pairs"] + 3, "2": slower["pairs"] + 3}


def test_a_commit_that_does_not_build_is_tried_three_times(project, checkout, remote):
    checkout.commit({"torchrl/work.py": "("})
    for status in (2, 2, 2, 0):
        project.run(*command(project, remote, "--backfill=0"), status=status)


def test_a_failed_build_beside_older_results_is_tried_three_times_too(project, checkout, remote):
    commit = checkout.commit({"torchrl/work.py": "("})
    project.run(*command(project, remote, "--backfill=0"), status=2)
    (file,) = project.path.glob(f".asv/results/*/{commit[:8]}-*.json")
    older = Record.decode(file.read_bytes())
    older.about.pop("builds")
    for row in older.rows.values():
        row.facts["version"] = "older"
        row.cells = {key: Cell(result=5) for key in row.cells}
    file.write_text(older.encode())
    project.run("torchrl-asv", "results", "push", remote)
    for status in (2, 2, 2, 0):
        project.run(*command(project, remote, "--backfill=0"), status=status)
    assert list(project.results(commit).values()) == [[5]]


def test_an_undecided_check_is_made_again_by_the_next_run(project, checkout, remote):
    project.suite(
        basic="""
        import os, torchrl
        def track_it():
            assert "NO_SEARCH" not in os.environ
            return torchrl.VALUE
        """
    )
    (commit,) = add(checkout, 2)
    project.asv("run", "main", "-m", "github")
    for variables, verdict in (({"NO_SEARCH": 1}, "undecided"), ({}, "slower")):
        output = project.run(
            "torchrl-asv", "schedule", remote, "-m", "github", status=(0, 2), **variables
        )
        assert output.count("Confirming") == 1
        checks = project.stored(commit)["torchrl_asv"]["cases"]["basic.track_it"]["checks"]
        assert checks == [{"verdict": verdict, "since": checkout.first}]


def test_an_undecided_measure_is_no_answer_until_a_later_run_decides_it(project, checkout, remote):
    project.suite(basic=CLOCKED.replace("* torchrl.VALUE", "* torchrl.cost()"))
    source = "import gc, os\nVALUE = 1\ndef cost():\n    {}\n    return 1\n".format
    checkout.commit({"torchrl/work.py": source("pass")})
    project.run(*command(project, remote, "--backfill=0"), TORCHRL_ASV_SET="")
    # With FRAGILE, it fails under the conditions that would decide `full_heap`.
    collecting = "gc.collect(); assert gc.get_freeze_count() or not os.environ.get('FRAGILE')"
    checkout.commit({"torchrl/work.py": source(collecting)})
    output = project.run(*command(project, remote, "--backfill=0"), TORCHRL_ASV_SET="", FRAGILE=1)
    assert "`full_heap` of basic.Work.time_call may be worse" in output
    assert "may be worse" in project.json("regressions", status=2)["summary"]
    output = project.run(*command(project, remote, "--backfill=0"), TORCHRL_ASV_SET="")
    assert "Measuring `full_heap` of basic.Work.time_call at" in output
    assert not project.json("regressions")["notes"]
