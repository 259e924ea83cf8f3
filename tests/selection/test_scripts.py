"""Scripts as cases, on the stand-in."""

import os
import re

import pytest
from fakes import is_running, write
from forked import HANG

BENCH = """
import os, sys, gc
import helper, torchrl
assert __name__ == "__main__" and not gc.get_freeze_count() and gc.isenabled()
assert not {"MALLOC_TRIM_THRESHOLD_", "OMP_NUM_THREADS"} & set(os.environ)
assert open("README.md").read() == "A stand-in.\\n" and not os.path.exists("written")
open("written", "w").close(), open(__file__ + ".log", "w").close()
print("FPS: 1")
print(f"\\x1b[1mFPS:\\x1b[0m {helper.SCALE * int(sys.argv[1]) / torchrl.VALUE:,}", *sys.argv[2:])
"""
FIGURE = {"TORCHRL_ASV_FIGURE": r"fps=FPS: ([\d,.]+)"}
FILES = {"tools/bench.py": BENCH, "tools/helper.py": "SCALE = 1000"}


@pytest.fixture
def head(project, checkout, with_pytest, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return checkout.commit({"torchrl/work.py": "VALUE = 2\ndef added(): pass"})


def test_a_script_runs_as_a_user_would_run_it_and_find_follows_its_figure(project, checkout, head):
    last = checkout.commit(FILES)
    before = checkout.snapshot()
    project.asv("find", f"{checkout.first}..{last}", "script:tools/bench.py 3", **FIGURE)
    (culprit,) = project.report()["culprits"]
    assert (culprit["commits"], culprit["base"], culprit["head"]) == ([head], 3000, 1500)
    assert checkout.snapshot() == before


def test_versus_fills_in_the_arguments_of_a_script_that_git_lacks(project, checkout, head):
    write(checkout.path, FILES)
    pattern = f"script:'{checkout.path}/tools/bench.py' {{n}}"
    options = ("HEAD", "-b", pattern, "--over", "n", "--param", "n=2,6")
    output = project.run("torchrl-asv", "versus", *options, **FIGURE)
    assert "| 1000.0 fps | 3000.0 fps | 3.00x faster | 3.00x to 3.00x faster |" in output
    assert sorted(os.listdir(checkout.path / "tools")) == ["bench.py", "helper.py"]


def test_imports_are_not_timed_and_a_profile_names_the_edit(project, checkout, head):
    # The clock is the script's own, and the import moves it on by a thousand seconds.
    work = "import time\ntime.perf_counter = lambda now=time.perf_counter: now() + SKIP[0]\n"
    work += "SKIP = [1000]\ndef work(): SKIP[0] += {}"
    commits = [checkout.commit({"torchrl/work.py": work.format(n)}) for n in (100, 200)]
    write(project.path, {"run.py": "import torchrl\ntorchrl.work()"})
    project.asv("continuous", *commits, "-b", "script:run.py", status=1)
    (row,) = project.report()["cases"]
    assert [row["base"], row["head"]] == pytest.approx([100, 200], rel=0.1)
    assert row["measures"]["import"]["base"] == pytest.approx(1000, rel=0.1)
    assert [(f["function"], f["code"]) for f in row["why"]["functions"]] == [("work", "edited")]
    assert "work.py" in project.asv("profile", "script:run.py", "WORKTREE")


def test_where_base_cannot_run_heads_copy_each_side_runs_its_own(project, checkout, head):
    script = """
    import sys, torchrl
    try: {}
    except Exception: sys.exit(1)  # as Hydra does
    """
    base = checkout.commit({"tools/train.py": script.format("print('FPS: 30')")})
    new = "from torchrl import newer; print('FPS: 10')"
    checkout.commit({"tools/train.py": script.format(new), "torchrl/newer.py": ""})
    output = project.asv("continuous", base, "main", "-bscript:tools/train.py", status=1, **FIGURE)
    report = project.report()
    assert [(row["base"], row["head"]) for row in report["cases"]] == [(30, 10)]
    assert re.search(r"name 'newer'.*each side ran its own copy", " ".join(report["notes"]))
    assert "each side ran its own copy" in " ".join(output.split())
    assert report["summary"].endswith("(the sides ran different copies of 1 script).")
    assert "torchrl-asv explain" in output and "asv find" not in output


TROUBLE = f"""{HANG}
import subprocess, sys, threading, torchrl
if __name__ == "__main__":
    print("FPS: 1" if sys.argv[1] != "silent" else "")
    if sys.argv[1] == "scales": print("FPS: 900 ms" if torchrl.VALUE == 1 else "FPS: 1.8 s")
    if sys.argv[1] == "raises": assert torchrl.VALUE == 1, "it differs"
    if sys.argv[1] == "exits": sys.exit("no data")
    if sys.argv[1] == "new": torchrl.added()
    if sys.argv[1] == "abrupt": os._exit(0)
    if torchrl.VALUE == 2 and sys.argv[1] in ("leaves", "hangs"):
        worker = subprocess.Popen(["sleep", "1000"], start_new_session=True)
        print(worker.pid, file=open(os.path.join(os.environ["HOME"], "pids"), "a"), flush=True)
        if sys.argv[1] == "hangs": hang()
"""


def test_each_kind_of_trouble_has_its_verdict_and_leaves_nothing(project, head, hangs, tmp_path):
    expected = {
        "raises": ("broken", "AssertionError: it differs"),
        "exits": ("failed", "ended with status 1: no data"),
        "silent": ("failed", "printed no figure"),
        "scales": ("failed", "in ms on one side and in s on the other"),
        "new": ("new", "API absent"),
        "abrupt": ("undecided", "it runs"),
        "leaves": ("broken", "leaves a process running"),
        "hangs": ("broken", "timed out"),
    }
    write(tmp_path, {"x.py": TROUBLE})
    patterns = [f"--bench=script:{tmp_path}/x.py {word}" for word in expected]
    project.asv("continuous", head, "--quick", *patterns, status=1, **FIGURE)
    for row, (verdict, words) in zip(project.report()["cases"], expected.values(), strict=True):
        assert row["verdict"] == verdict and words in row["reason"]
    assert not any(is_running(int(pid)) for pid in (tmp_path / "pids").read_text().split())
    assert str(tmp_path) not in (project.path / ".asv/reports/latest.md").read_text()


@pytest.mark.parametrize(
    ("pattern", "figure", "words"),
    [
        ("script:python x.py", "", "no script python"),
        ("script:x.py", "fps=FPS", "has no group"),
        ("script:x.py", "FPS", "UNIT=REGEX"),
    ],
)
def test_a_mistake_is_one_message(project, head, pattern, figure, words):
    assert words in project.refused("continuous", head, "-b", pattern, TORCHRL_ASV_FIGURE=figure)


def test_a_script_on_a_gpu_is_waited_for_and_its_memory_is_the_devices(project, head, tmp_path):
    script = """
    import os, sys, time, types, torchrl
    os.environ["TORCHRL_ASV_DEVICE"], late, clock = "cuda", [], time.perf_counter
    time.perf_counter = lambda: clock() + sum(late)
    sys.modules["torch.cuda"] = types.SimpleNamespace(
        is_initialized=lambda: True, current_device=int, device_count=lambda: 1,
        synchronize=lambda _: late.append(1000 * torchrl.VALUE), max_memory_allocated=lambda _: 77,
    )
    """
    write(tmp_path, {"x.py": script})
    project.asv("continuous", head, "-b", f"script:{tmp_path}/x.py", status=1)
    (row,) = project.report()["cases"]
    assert [row["base"], row["head"]] == pytest.approx([1000, 2000], rel=0.1)
    assert row["measures"]["memory"]["head"] == 77
