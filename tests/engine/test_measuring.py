"""Properties of the measuring itself, seen from inside a case."""

import itertools
import os
import platform
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from fakes import eventually

from torchrl_asv.engine import tree
from torchrl_asv.engine.paired import ServerPair
from torchrl_asv.suite.cases import Case
from torchrl_asv.suite.tasks import Task
from torchrl_asv.worker import speculation
from torchrl_asv.worker.protocol import Timing


def assert_four_pairs(project, base, head):
    """They are real times, so the verdict is free, but under this floor nothing is slower."""
    output = project.asv("continuous", base, head, "-a", "rounds=4", "--factor=100")
    case = project.report()["cases"][0]
    assert (case["name"], case["pairs"], case["flaky"]) == ("basic.time_call", 4, False), output


@pytest.mark.parametrize("worker", [False, True])
def test_long_calls_alternate_within_the_call(project, checkout, tmp_path, worker):
    """Neither side can finish its call unless the other runs in the middle of it."""
    project.suite(
        basic=f"""
        import itertools, os, time, torchrl
        calls = itertools.count()
        def time_call():
            stem = os.path.join({str(tmp_path)!r}, os.environ["PYTHONHASHSEED"])
            number, started = next(calls), time.process_time()
            if {worker} and os.fork():
                return os.wait()
            os.mkdir(f"{{stem}}-{{number}}-{{torchrl.VALUE}}")
            while not os.path.exists(f"{{stem}}-{{number}}-{{3 - torchrl.VALUE}}"): pass
            while time.process_time() < started + 0.3: pass
            if {worker}: os._exit(0)
        def track_filler(n): return 1  # a run of few cases samples each for longer
        track_filler.params = list(range(7))
        """
    )
    head = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    assert_four_pairs(project, checkout.first, head)


def test_a_worker_that_misses_its_resume_does_not_hang_the_call(project, checkout):
    project.suite(
        basic="""
        import os, signal, time
        def time_call():
            if os.fork():
                return os.wait()
            os.kill(os.getpid(), signal.SIGSTOP)
            time.sleep(1.1)
            os._exit(0)
        def track_filler(n): return 1
        track_filler.params = list(range(7))
        """
    )
    head = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    assert_four_pairs(project, checkout.first, head)


@pytest.mark.parametrize("turn", [0, 1])
@pytest.mark.parametrize(("seconds", "calls"), [((6, 9), 1), ((0.4, 9), 2)])
def test_calls_that_outlast_the_sampling_time_run_once_on_each_side(turn, seconds, calls):
    orders = []
    turns = SimpleNamespace(
        timing=Timing(0, 0, 0.01, -1, cycle=1, suspendable=True),
        setup_seconds=0,
        concurrent=False,
        time_together=lambda order: orders.append(order) or [seconds[side] for side in order],
    )
    sides = ServerPair([SimpleNamespace(context=SimpleNamespace(attributes={}))], turn, 1, ())
    with patch("time.perf_counter", itertools.count(step=10).__next__):
        pair = sides._sample(turns, Task(Case.named("a.time_b"))).pair
    assert (pair.base, pair.head, len(orders)) == (*seconds, calls)


@pytest.mark.parametrize(("first", "concurrent"), [(0.5, False), (9, True)])
def test_a_cold_first_call_is_no_part_of_the_time(first, concurrent):
    later = (0.001, 0.002)
    together = iter([[first, first], later[::-1]])
    turns = SimpleNamespace(
        timing=Timing(0, 0, 0.01, -1, cycle=1, suspendable=True),
        setup_seconds=0,
        concurrent=concurrent,
        time_together=lambda _: next(together),
        warm_up=lambda side, _: later[side],
        time=lambda side, _: later[side],
    )
    sides = ServerPair([SimpleNamespace(context=SimpleNamespace(attributes={}))], 0, 1, ())
    with patch("time.perf_counter", itertools.count(step=10).__next__):
        pair = sides._sample(turns, Task(Case.named("a.time_b"))).pair
    assert (pair.base, pair.head) == later


@pytest.mark.parametrize(
    ("seconds", "suspendable", "alternates"),
    [(0.1, True, True), (0.02, True, False), (0.1, False, False)],
)
def test_slices_alternate_within_when_long_and_suspendable(seconds, suspendable, alternates):
    turns = SimpleNamespace(time=lambda *_: seconds, time_together=lambda *_: [7, 7])
    sides = ServerPair([SimpleNamespace(context=SimpleNamespace(attributes={}))], 0, 1, ())
    slices = sides._slices(turns, Timing(0, 0, 0.01, -1, 1, suspendable), (1, 1))
    assert list(itertools.islice(slices, 4)) == [7 if alternates else seconds] * 4


@pytest.mark.parametrize(
    ("beside", "expected"),
    [
        ("threading.Thread(target=threading.Event().wait).start()", True),
        ("threading.Thread(target=time.sleep, args=[999]).start()", False),
        ("subprocess.Popen('cat', stdin=subprocess.PIPE)", True),
        ("subprocess.Popen(['sleep', '999'])", False),
        ("subprocess.Popen('cat', stdin=subprocess.PIPE, start_new_session=True)", False),
    ],
)
def test_a_case_is_not_suspended_while_a_part_of_it_would_get_ahead(beside, expected):
    code = f"import subprocess, threading, time; kept = {beside}; print(flush=True)\nwhile 1: pass"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, start_new_session=True
    ) as case:
        case.stdout.readline()
        processes = tree.processes(case.pid)
        try:
            threads = [(p.pid, thread.id) for p in processes for thread in p.threads()][1:]
            waits_in = [Path(f"/proc/{pid}/task/{thread}/wchan") for pid, thread in threads]
            awaited = "nanosleep" if "sleep" in beside else "_"
            eventually(lambda: all(awaited in path.read_text() for path in waits_in))
            assert tree.may_be_suspended(processes) == expected
        finally:
            for process in processes:
                process.kill()


@pytest.mark.parametrize(("vendor", "calls"), [("AuthenticAMD", 1), ("GenuineIntel", 0), (None, 0)])
def test_only_amd_processors_lose_their_store_bypass(monkeypatch, tmp_path, vendor, calls):
    monkeypatch.setattr(speculation, "PROCESSORS", tmp_path / "cpuinfo")
    if vendor:
        speculation.PROCESSORS.write_text(f"processor\t: 0\nvendor_id\t: {vendor}\n")
    with patch("ctypes.CDLL") as library:
        speculation.disable_store_bypass()
    assert library.return_value.prctl.call_count == calls


def test_a_case_runs_without_store_bypass(project, checkout):
    facts = speculation.PROCESSORS.read_text() + Path("/proc/self/status").read_text()
    if "AuthenticAMD" not in facts or "thread vulnerable" not in facts:
        pytest.skip("needs an AMD processor, and a kernel that lets a process choose")
    project.suite(
        basic="def track_off(): return int('thread mitigated' in open('/proc/self/status').read())"
    )
    project.asv("run")
    assert project.results(checkout.first)["basic.track_off"] == [1]


def test_no_call_depth_makes_python_map_memory(project, checkout):
    project.suite(
        basic="""
        import resource
        def at(depth): return at(depth - 1) if depth else 0
        def track_faults():
            at(500)
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            for _ in range(1000): at(500)
            return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
        """
    )
    project.asv("run")
    assert project.results(checkout.first)["basic.track_faults"][0] < 100


@pytest.mark.parametrize(("method", "in_setup"), [("forkserver", 0), ("spawn", 1)])
def test_only_workers_of_an_unchanged_setup_skip_their_imports(project, checkout, method, in_setup):
    project.suite(
        basic="""
        import collections, multiprocessing, os
        IMPORTER = os.getpid()
        def imported_here(): return IMPORTER == os.getpid()
        def start():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.apply(os.getpgrp) == os.getpgrp()
                return pool.apply(imported_here)
        class Workers:
            params = [["setup", "call", "changed"]]
            def about(self, _):
                fields = "upstream_ids set devices multiprocess"
                return collections.namedtuple("About", fields)([], "core", ["cpu"], True)
            def setup(self, when):
                os.environ["PYTHONWARNINGS"] = "ignore"
                if when == "changed": os.environ["MATTERS"] = "1"
                self.imported = start()
            def track_imported(self, when): return int(start() if when == "call" else self.imported)
        """
    )
    project.asv("run", "--launch-method", method, "-a", "rounds=1")
    assert project.results(checkout.first)["basic.Workers.track_imported"] == [in_setup, 1, 1]


def test_workers_share_one_import_that_sees_the_variables_of_setup(project, checkout):
    seen = "import os\nSEEN = os.environ.get('MATTERS'), os.getpid()"
    commit = checkout.commit({"torchrl/work.py": seen})
    project.suite(
        basic="""
        import collections, multiprocessing, os, torchrl
        def seen(): return torchrl.SEEN
        def start():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return pool.apply(seen)
        class Workers:
            def about(self):
                fields = "upstream_ids set devices multiprocess"
                return collections.namedtuple("About", fields)([], "core", ["cpu"], True)
            def setup(self):
                os.environ["MATTERS"] = "7"
                self.seen = {start(), start()}
            def track_seen(self): return sum(int(value) for value, _ in self.seen)
        """
    )
    project.asv("run", "-a", "rounds=1")
    assert project.results(commit)["basic.Workers.track_seen"] == [7]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is sealed")
def test_a_sealed_heap_is_laid_out_by_the_seed_and_not_by_what_came_before():
    script = """if True:
        import ctypes, random, sys
        from torchrl_asv.worker import heap
        libc = ctypes.CDLL(None)
        libc.malloc.restype, libc.free.argtypes = ctypes.c_size_t, [ctypes.c_size_t]
        draw = random.Random(sys.argv[1])
        for block in [libc.malloc(draw.randrange(9000)) for _ in range(500)][::2]:
            libc.free(block)
        heap.seal()
        print([libc.malloc(size) % 4096 for size in (40, 700, 5000)])
    """

    def layout(seed, past):
        command = [sys.executable, "-c", script, past]
        return subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed})

    assert layout("1", "one") == layout("1", "another") != layout("2", "one")


@pytest.mark.parametrize(
    ("calls", "block"),
    [([3, 3.3, 3.2, 2.9], ((3, 2.9), (3.3, 3.2))), ([3, 9, 3, 3], None), ([0.1, 0.1], None)],
    ids=["warm", "cold", "short"],
)
def test_long_calls_with_workers_need_no_warm_up(calls, block):
    turns = SimpleNamespace(time=lambda *_: calls.pop(0))
    sides = ServerPair([SimpleNamespace(context=SimpleNamespace(attributes={}))], 0, 1, ())
    found = sides._long_block(turns, 5)
    assert (found and (found.base, found.head)) == block and not calls
