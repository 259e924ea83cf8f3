"""Several pairs at once: what they share, what they never share, and how many there may be."""

import json
import os
import signal
from types import SimpleNamespace

import psutil
import pytest
from fakes import eventually, is_running, write

from torchrl_asv.engine import cores
from torchrl_asv.engine.jobs import WorkQueue

GB = 2**30
# Each timed process logs who it is at its first call.
LOGGING = """
import json, os, sys, threading, time, tensordict, torchrl
class Work:
    params, logged = ["one", "other", "threaded"], False
    def setup(self, kind):
        self.in_setup = sorted(os.sched_getaffinity(0))
        if kind == "threaded":
            threading.Thread(target=time.sleep, args=[99], daemon=True).start()
    def time_it(self, kind):
        if not self.logged:
            self.logged = True
            row = dict(kind=kind, side=torchrl.VALUE, seed=os.environ["PYTHONHASHSEED"])
            row |= dict(server=os.getppid(), setup=self.in_setup, cpus=[*os.sched_getaffinity(0)])
            with open(os.environ["LOG"], "a") as log:
                print(json.dumps(row), file=log)
"""
two_cores = pytest.mark.skipif(len(cores.usable(2)) < 2, reason="it needs two physical cores")


@two_cores
def test_a_pair_has_one_core_and_no_server_of_another(project, checkout, tmp_path):
    project.suite(basic=LOGGING)
    head, log = checkout.commit({"torchrl/work.py": "VALUE = 2"}), tmp_path / "log"
    arguments = ("continuous", checkout.first, head, "-a", "rounds=4")
    output = project.asv(*arguments, TORCHRL_ASV_JOBS=2, LOG=log, status=(0, 1, 2))
    assert "2 pairs at a time" in output
    assert [case["pairs"] for case in project.report()["cases"]] == [4, 4, 4]
    rows = [json.loads(line) for line in log.read_text().splitlines()]
    for kind in ("one", "other"):
        mine = [
            row for row in rows if row["kind"] == kind and row["setup"] != sorted(cores.allowed())
        ]
        assert len({row["server"] for row in mine}) == 8
        pairs = {(row["seed"], *row["cpus"]) for row in mine}
        assert len(pairs) == 4 and len({cpu for _, cpu in pairs}) == 2
    threaded = [row["setup"] for row in rows if row["kind"] == "threaded"]
    assert threaded[:8] == [sorted(cores.allowed())] * 8


@two_cores
def test_a_setup_that_waits_for_its_workers_gets_the_machine(project, checkout):
    project.suite(
        basic="""
        import os, subprocess
        def setup(): subprocess.run(["sleep", "0" if len(os.sched_getaffinity(0)) > 1 else "999"])
        def track_it(): return 1
        """
    )
    head = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    project.asv("continuous", checkout.first, head, TORCHRL_ASV_JOBS=2)
    assert [case["verdict"] for case in project.report()["cases"]] == ["same"]


@two_cores
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_ends_every_job(project, checkout, tmp_path, number):
    marking = "open(os.path.join(os.environ['MARKS'], str(os.getpid())), 'w'); time.sleep(99)"
    project.suite(basic=f"import os, time\ndef time_it(): {marking}")
    (marks := tmp_path / "marks").mkdir()
    head = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    process = project.start(
        "asv", "continuous", checkout.first, head, TORCHRL_ASV_JOBS=2, MARKS=marks
    )
    eventually(lambda: len(os.listdir(marks)) >= 2)
    children = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    process.send_signal(number)
    process.communicate()
    assert process.returncode == (2 if number == signal.SIGINT else -number)
    eventually(lambda: not any(map(is_running, children)))


def test_without_fork_or_affinity_a_change_is_found(project, checkout):
    project.suite(
        basic="""
        import os, torchrl
        IMPORTER, NOW = os.getpid(), [0.0]
        def timer(): return NOW[0]
        def time_it():
            assert IMPORTER == os.getpid()
            assert len(os.sched_getaffinity(0)) == int(os.environ["CPUS"])
            NOW[0] += 0.002 * torchrl.VALUE
        def track_absent(): raise NotImplementedError("API absent")
        """
    )
    head, cpus = checkout.commit({"torchrl/work.py": "VALUE = 9.5"}), len(cores.allowed())
    project.asv("continuous", checkout.first, head, status=1, TORCHRL_ASV_PORTABLE=1, CPUS=cpus)
    assert [case["verdict"] for case in project.report()["cases"]] == ["slower", "skipped"]


@pytest.mark.parametrize("value", ["0", "-1", "two", "1.5"])
def test_a_bad_number_of_jobs_is_named(project, value):
    assert "TORCHRL_ASV_JOBS" in project.refused("continuous", "HEAD", TORCHRL_ASV_JOBS=value)


@pytest.mark.parametrize(
    ("files", "jobs", "busy", "expected"),
    [
        ({}, None, [], [{3, 7}, {2, 6}, {1, 5}, {0, 4}]),
        ({}, 99, [7], [{2, 6}, {1, 5}, {0, 4}, {3, 7}]),
        ({}, None, [7, 2], [{1, 5}, {0, 4}]),
        ({"box/cpu.max": "250000 100000"}, 4, [], [{3, 7}, {2, 6}]),
        ({"box/inner/cpu.max": "max 100000", "cpu.max": "50000 100000"}, None, [], [{3, 7}]),
        (
            {"cpu,cpuacct/cpu.cfs_quota_us": "1", "cpu,cpuacct/cpu.cfs_period_us": "1"},
            2,
            [],
            [{3, 7}],
        ),
        ({"box/memory.max": str(4 * GB), "box/memory.stat": f"anon {2 * GB}"}, 2, [], [{3, 7}]),
    ],
)
def test_jobs_go_by_physical_cores_and_limits(monkeypatch, tmp_path, files, jobs, busy, expected):
    topology = "devices/system/cpu/cpu{}/topology/thread_siblings_list"
    write(tmp_path, {topology.format(n): f"{n % 4},{n % 4 + 4}" for n in range(8)})
    write(tmp_path / "fs/cgroup", files | {"own": "0::/box/inner\n3:cpu,cpuacct:/"})
    monkeypatch.setattr(cores, "SYSTEM", tmp_path)
    monkeypatch.setattr(cores, "OWN_GROUPS", tmp_path / "fs/cgroup/own")
    monkeypatch.setattr(cores, "allowed", lambda: frozenset(range(8)))
    monkeypatch.setattr(
        psutil, "cpu_percent", lambda *_, **__: [100 * (n in busy) for n in range(8)]
    )
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GB))
    assert cores.usable(jobs) == expected


def test_a_job_joins_a_begun_turn_only_for_enough_cases():
    work_queue = WorkQueue({0: range(9), 1: range(3)}, lambda case: case != 1)
    assert [work_queue.join() for _ in range(4)] == [(0, 0), (1, 0), (0, 1), None]
    assert list(work_queue.tasks(1)) == [2, 0]
