"""The plan, the judgements and the table of `make gpu-check`."""

import os
import subprocess
import sys

import gpu_check
import pytest
from fakes import ROOT, write
from gpu.plants import COMPARISONS, FUNCTIONAL
from gpu.results import Result, Results

from torchrl_asv.calibration.plants import Planter
from torchrl_asv.calibration.records import CaseResult, MeasureResult, Record
from torchrl_asv.git.command import git
from torchrl_asv.suite.discovery import discover

WORSE_MEMORY = {"memory": MeasureResult("slower")}


def test_every_cuda_case_is_planned_and_classes_take_turns():
    cases = {case.name: case for case in discover(ROOT / "benchmarks").cases}
    plan = gpu_check.plan_of(list(cases.values()), "cuda")
    wanted = [name for name, c in cases.items() if "cuda" in c.devices and not c.cuda_skip]
    assert sorted([*plan["cases"], *plan["compiled"]]) == sorted(wanted)
    families = [cases[name].family for name in plan["cases"]]
    assert set(families[: len(set(families))]) == set(families)
    assert tuple(plan) == gpu_check.PARTS
    assert {name for each in COMPARISONS.values() for name in each.cases} <= set(plan["cases"])


def test_each_plant_is_valid_code(checkout, tmp_path):
    loop = "def gae():\n    for t in reversed(range(time_steps)):\n        pass\n"
    files = dict.fromkeys((FUNCTIONAL, "torchrl/objectives/dqn.py", "torchrl/envs/utils.py"), loop)
    planter = Planter(checkout.path, checkout.commit(files), tmp_path / "clone")
    for comparison in COMPARISONS.values():
        commit = comparison.commit(planter)
        path = git(planter.clone, "diff", "--name-only", f"{commit}^", commit)
        assert compile(git(planter.clone, "show", f"{commit}:{path}"), path, "exec")


@pytest.mark.parametrize(
    ("part", "status", "row", "on_cuda", "on_cpu"),
    [
        ("same", 0, ("same", 1.0), "passed", "passed"),
        ("same", 0, ("faster", 0.9), "FAILED", "FAILED"),
        ("same", 0, ("skipped",), "FAILED", "FAILED"),
        ("same", 1, ("same", 1.0, None, None, None, WORSE_MEMORY), "FAILED", "FAILED"),
        ("kernel", 1, ("slower", 30), "passed", "passed"),
        ("kernel", 1, ("slower", 1.2), "FAILED", "FAILED"),
        ("sync", 0, ("same", 1.0), "FAILED", "passed"),
        ("sync", 1, ("slower", 1.4), "passed", "passed"),
        ("sync", 1, ("broken",), "FAILED", "FAILED"),
        ("memory", 1, ("slower", 1.1), "FAILED", "FAILED"),
        ("memory", 1, ("same", 1.0, None, None, None, WORSE_MEMORY), "passed", "passed"),
    ],
)
def test_only_the_right_answer_passes(part, status, row, on_cuda, on_cpu):
    cases = [CaseResult(name, *row) for name in COMPARISONS[part].cases]
    record = Record(seconds=1, memory=1, status=status, cases=cases)
    outcomes = [COMPARISONS[part].judge(record, device).outcome for device in ("cuda", "cpu")]
    assert outcomes == [on_cuda, on_cpu]


def test_checks_of_work_go_on_after_a_failure_and_each_is_in_the_table(tmp_path):
    checks = """
        import os, signal, pytest
        @pytest.mark.parametrize("name", ["dies", "good", "absent", "bad", "hangs", "other"])
        def test_work(name, real_state):
            if name == "absent": pytest.skip("package absent")
            if name == "bad": pytest.fail("a | b\\nthe output")
            if name == "hangs": signal.raise_signal(signal.SIGALRM)
            if name == "dies": os._exit(9)
        """
    write(tmp_path, {"test_work.py": checks})
    names, results = ["bad", "hangs", "absent", "good", "dies"], Results(tmp_path / "results.json")
    command = [sys.executable, "-m", "pytest", "-s", "-pgpu.pytest_plugin", "--case-seconds=900"]
    command += [f"--results={results.file}", *(f"--case={name}" for name in names)]
    environ = os.environ | {"PYTHONPATH": str(ROOT / "ci")}
    done = subprocess.run(command, cwd=tmp_path, env=environ, capture_output=True, text=True)
    assert "the output" in done.stdout
    table = " ".join(results.table({"cases": names}).split())
    assert r"| FAILED | bad | a \| b |" in table and "| hangs | it did not end in 900 s" in table
    assert table.endswith("2 FAILED, 1 not run, 1 passed, 1 skipped")
    assert results.open(names) == ["dies", "bad", "hangs"]
    plans = (names, ["good", "dies"], ["absent"], ["good", "absent"])
    assert [results.status({"cases": plan}) for plan in plans] == [1, 2, 2, 0]
    results.keep("bad", Result("passed"))
    assert results.open(names) == ["dies", "hangs"]
