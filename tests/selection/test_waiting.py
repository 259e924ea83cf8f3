"""What a user need not wait for: the compiler, another command, or the end of a long run."""

import shutil

import pytest
from fakes import write
from filelock import FileLock


def test_a_verdict_does_not_depend_on_whether_the_extension_is_cached(cold_project, checkout):
    project = cold_project
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic="import torchrl\ndef track_a(): return torchrl.a()")
    work = "try: from ._torchrl import {} as FAST\nexcept ImportError: FAST = 0\n"
    work += "def a(): return 1 if FAST else 9"
    checkout.commit({"torchrl/work.py": work.format("NUMBER")})
    write(checkout.path, {"torchrl/work.py": work.format("ABSENT")})

    found = project.json("affected", "main", "WORKTREE")
    assert len(found["cases"]) == 1 and not found["preview"]
    assert not list(project.path.glob(".asv/cache/entries/native-*"))

    project.asv("continuous", "main", "WORKTREE", status=1)
    assert project.report()["cases"][0]["ratio"] == pytest.approx(9)


def test_affected_gives_a_preview_beside_another_command(cold_project, checkout):
    project = cold_project
    project.suite(
        basic="import torchrl\ndef track_a(): return torchrl.a()\ndef track_b(): return torchrl.b()"
    )
    checkout.commit({"torchrl/work.py": "def a(): return 1\ndef b(): return 1"})
    write(checkout.path, {"torchrl/work.py": "def a(): return 2\ndef b(): return 1"})
    exact = project.json("affected", "main", "WORKTREE")
    with FileLock(project.path / ".asv/cache/lock"):
        beside = project.json("affected", "main", "WORKTREE")
    assert beside["preview"] and "another command" in beside["notes"][0]
    assert beside["cases"] == exact["cases"] and len(exact["cases"]) == 1
    shutil.move(project.path / ".asv/env", project.path / "no env")
    output = project.run("torchrl-asv", "affected", "main", "WORKTREE")
    assert output.index("torchrl/work.py::a") < output.index("`asv setup`")


# The case ends the budget itself, so that no test depends on time.
ENDING = """
import os, signal, time, psutil, torchrl
def track_first(): return torchrl.VALUE
def track_second(): return 1
class Slow:
    def about(self): return __import__("collections").namedtuple("About", "multiprocess")(True)
    def track_it(self):
        psutil.Process().parents()[2].send_signal(signal.SIGALRM)
        time.sleep(100)
"""


@pytest.mark.parametrize(("value", "status"), [(2, 1), ("1 + 0", 2)])
def test_a_budget_keeps_the_verdicts_and_names_what_is_open(project, checkout, value, status):
    project.suite(basic=ENDING)
    checkout.commit({"torchrl/work.py": f"VALUE = {value}"})
    output = project.asv("continuous", "HEAD", status=status, TORCHRL_ASV_BUDGET=1000)
    report = project.report()
    (slow,) = (row for row in report["cases"] if row["verdict"] == "undecided")
    assert (slow["name"], slow["reason"]) == ("basic.Slow.track_it", "not run")
    assert "1000 s, ran out" in output and not report["interrupted"]
    assert output.index("Same: basic.track_second") < output.index(report["summary"])


def test_a_budget_that_ends_before_the_first_pair_is_one_message(project, checkout):
    checkout.commit({"torchrl/work.py": "VALUE = 2"})
    assert "ran out before" in project.refused("continuous", "HEAD", TORCHRL_ASV_BUDGET=1e-9)


def test_a_search_gives_a_branch_the_tensordict_of_its_base(project, checkout):
    project.suite(basic="import tensordict\ndef track_it(): return int(tensordict.V[-1])")
    checkout.commit({"torchrl/work.py": "VALUE = 2"}, "2025-02-02")
    checkout.git("switch", "-c", "branch")
    checkout.commit({"torchrl/work.py": "VALUE = 3"}, "2025-02-06")
    project.asv("find", "main..branch", "track_it", status=(0, 1))
    report = project.report()
    assert not report["culprits"] and report["head"]["tensordict"] == "nightly-2025.2.1"
