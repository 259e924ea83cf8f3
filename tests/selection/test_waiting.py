"""What a user need not wait for: the compiler, another command, or the end of a long run."""

import shutil

import pytest
from fakes import write
from filelock import FileLock

WORK = """
from . import _torchrl
def plain(): return {plain}
def native(): return _torchrl.count() + {native}
"""
SUITE = """
import torchrl
def track_plain(): return torchrl.plain()
def track_native(): return torchrl.native()
"""
COUNT = """
static PyObject* count(PyObject*, PyObject*) { return PyLong_FromLong(1); }
static PyMethodDef methods[] = {{"count", count, METH_NOARGS}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_torchrl", 0, -1, methods};
"""


def test_the_extension_is_compiled_only_for_a_case_that_uses_it(cold_project, checkout):
    project = cold_project
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic=SUITE)
    source = (checkout.path / "torchrl/csrc/ext.cpp").read_text()
    definition = next(line for line in source.splitlines() if "PyModuleDef " in line)
    files = {"torchrl/csrc/ext.cpp": source.replace(definition, COUNT)}
    checkout.commit(files | {"torchrl/work.py": WORK.format(plain=1, native=0)})
    write(checkout.path, {"torchrl/work.py": WORK.format(plain=2, native=0)})
    found = project.json("affected", "main", "WORKTREE")
    # The case that needs the extension has no footprint, and so counts as affected.
    assert len(found["cases"]) == 2 and not found["preview"]
    plain = ("continuous", "main", "WORKTREE", "-b", "track_plain")
    assert "compiling" not in project.asv(*plain, status=1)
    assert not list(project.path.glob(".asv/cache/entries/native-*"))
    # No stored footprint shows this use, and TorchRL would even swallow the placeholder's error.
    hidden = "1\ndef hide():\n    try: return native()\n    except BaseException: return 9\n"
    write(checkout.path, {"torchrl/work.py": WORK.format(plain=f"hide() + {hidden}", native=0)})
    assert "uses the extension after all" in project.asv(*plain, status=1)
    assert project.report()["cases"][0]["head"] == 2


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
    assert output.index("It is same at 1.000x: basic.track_second") < output.index("Base:")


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
