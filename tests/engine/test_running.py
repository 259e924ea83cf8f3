"""The fork server and its worker, through `asv run`."""

import json
import math
import signal

import pytest
from fakes import eventually, is_running, write

ONE_ROUND = ("-a", "rounds=1")


def test_setup_runs_once_and_small_calls_are_timed_in_a_loop(project, checkout):
    project.suite(
        basic="""
        import gc, itertools
        setups = itertools.count()
        class Small:
            now = 0.0
            def timer(self): return self.now
            def setup(self):
                assert next(setups) == 0
                self.cycle = 7
            def time_call(self):
                assert gc.isenabled()
                self.now += 2**-20
        """
    )
    project.asv("run", *ONE_ROUND)
    assert project.results(checkout.first) == {"basic.Small.time_call": [2**-20]}
    (calls,) = project.results(checkout.first, "stats_number")["basic.Small.time_call"]
    assert calls > 10_000
    assert calls % 7 == 0


def test_number_one_gives_each_call_a_fresh_state(project, checkout):
    project.suite(
        basic="""
        class Once:
            number = 1
            repeat = 4
            state = "closed"
            def setup(self):
                assert self.state == "closed"
                self.state = "fresh"
            def time_call(self):
                assert self.state == "fresh"
                self.state = "used"
            def teardown(self): self.state = "closed"
        """
    )
    project.asv("run", *ONE_ROUND)
    assert project.results(checkout.first, "stats_repeat") == {"basic.Once.time_call": [4]}


def test_every_kind_of_asv_benchmark_runs(project, checkout):
    project.suite(
        basic="""
        def timeraw_import(): return "import torchrl"
        timeraw_import.repeat = 1
        def peakmem_list(): [0] * 10**6
        def mem_list(): return [0] * 10**6
        class Cached:
            def setup_cache(self): return 21
            def track_twice(self, cache): return 2 * cache
        """
    )
    project.asv("run", *ONE_ROUND)
    results = project.results(checkout.first)
    assert results["basic.Cached.track_twice"] == [42]
    assert results["basic.timeraw_import"][0] > 0
    assert results["basic.peakmem_list"][0] > results["basic.mem_list"][0] > 8e6


def test_spawned_workers_import_the_suite_and_the_same_build(project, checkout):
    """The project folder is a checkout too, and the case even puts it first on its path."""
    write(project.path, {"torchrl/__init__.py": "VALUE = -1", "tensordict/__init__.py": "V = None"})
    project.suite(
        basic=f"""
        import multiprocessing, os, sys
        def probe():
            import tensordict, torchrl
            assert tensordict.V == "2025.2.1"
            return torchrl.VALUE
        def track_child():
            assert os.listdir() == []
            sys.path.insert(0, {str(project.path)!r})
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return pool.apply(probe)
        """
    )
    commit = checkout.commit({"torchrl/work.py": "VALUE = 5"})
    project.asv("run")
    assert project.results(commit) == {"basic.track_child": [5]}


def test_a_worker_with_another_torchrl_is_an_error(project):
    project.suite(
        basic="""
        import torchrl
        def setup(): torchrl.__spec__.origin = "/elsewhere/torchrl/__init__.py"
        def track_value(): return 1
        """
    )
    assert "took torchrl from /elsewhere" in project.refused("run")


def test_each_fault_costs_its_own_case_and_says_why(project, checkout):
    checkout.commit(
        {"torchrl/work.py": "VALUE = 1\ndef unfinished(): raise NotImplementedError('todo')"}
    )
    project.suite(
        absent="import torchrl.no_such_area\ndef time_a(n): pass\ntime_a.params = [1, 2]",
        garbled="class B:\n    def time_b(self): (",
        faults="""
        import ctypes, os, torchrl
        def track_crash(): ctypes.string_at(0)
        def track_exit(): os._exit(0)
        def track_hang():
            while True: print("still here")
        track_hang.timeout = 1
        def track_kill_server():
            os.kill(os.getppid(), 9)
            os._exit(1)
        def track_nothing(): pass
        async def time_async(): assert False
        def time_generator(): yield 1 / 0
        class Skip:
            def setup(self): raise NotImplementedError("API absent: Thing")
            def track_it(self): return 1
        class Unfinished:
            def setup(self): torchrl.unfinished()
            def track_it(self): return 1
        def track_zzz(): return 3
        """,
    )
    output = project.asv("run", status=2)
    results = project.results(checkout.git("rev-parse", "HEAD"))
    assert results.pop("basic.track_value") == [1]
    assert results.pop("faults.track_zzz") == [3]
    assert math.isnan(results.pop("faults.Skip.track_it")[0])
    assert len(results) == 10
    assert set(results.values()) == {None}
    for reason in (
        " failed: ModuleNotFoundError: No module named 'torchrl.no_such_area'",
        "its module fails to import: SyntaxError",
        "killed by signal 11",
        "exited with status 0",
        "timed out after 1 s",
        "and its fork server too",
        "returned None",
        "time_async is async or a generator",
        "faults.Skip.track_it skipped: API absent: Thing",
        "faults.Unfinished.track_it failed: NotImplementedError: todo",
    ):
        assert reason in output


LEAVES_CHILDREN = """
import json, os, pathlib, subprocess, time
PIDS = pathlib.Path({pids!r})
def track_a():
    children = [subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)]
    PIDS.with_suffix(".new").write_text(json.dumps([os.getpid(), *(c.pid for c in children)]))
    PIDS.with_suffix(".new").rename(PIDS)
    time.sleep({sleep})
    return 1
def track_b():
    return sum(os.path.exists(f"/proc/{{pid}}") for pid in json.loads(PIDS.read_text()))
"""


def test_children_end_before_the_next_case(project, checkout, tmp_path):
    project.suite(basic=LEAVES_CHILDREN.format(pids=str(tmp_path / "pids"), sleep=0))
    project.asv("run")
    assert project.results(checkout.first) == {"basic.track_a": [1], "basic.track_b": [0]}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_children_end_with_asv(project, tmp_path, number):
    pids = tmp_path / "pids"
    project.suite(basic=LEAVES_CHILDREN.format(pids=str(pids), sleep=600))
    (temporary := tmp_path / "tmp").mkdir()
    process = project.start("asv", "run", TMPDIR=temporary)
    eventually(pids.exists)
    process.send_signal(number)
    output, _ = process.communicate()
    assert process.returncode == (-number if number == signal.SIGKILL else 2)
    assert "Traceback" not in output
    eventually(lambda: not any(map(is_running, json.loads(pids.read_text()))))
    assert bool(list(temporary.glob(".rlasv-*"))) == (number == signal.SIGKILL)
    project.run("torchrl-asv", "list", TMPDIR=temporary)
    assert not list(temporary.glob(".rlasv-*"))


@pytest.mark.parametrize(("method", "imports"), [(None, 1), ("forkserver", 1), ("spawn", 2)])
@pytest.mark.parametrize("command", [("run",), ("profile", "time_call")])
def test_the_launch_method_holds_for_every_command(
    project, checkout, tmp_path, command, method, imports
):
    servers = tmp_path / "servers"
    project.configure(checkout.path, launch_method=method)
    project.suite(
        basic=f"""
        import os
        def setup(n): print(os.getppid(), file=open({str(servers)!r}, "a"), flush=True)
        def time_call(n): pass
        time_call.params, time_call.rounds = [1, 2], 1
        """
    )
    project.asv(*command)
    assert len(set(servers.read_text().split())) == imports


def test_pins_hold_and_are_recorded_beside_a_pyproject_that_wants_others(project, checkout):
    write(project.path, {"pyproject.toml": "[build-system]\nrequires = ['torch>=99', 'absent']"})
    project.configure(checkout.path, matrix={"req": {"asv_runner": [""]}})
    project.suite(
        basic="""
        from importlib.metadata import version
        def track_pins():
            return version("asv_runner") == "0.3.2" and version("torch").startswith("2.13.0")
        """
    )
    assert "Installing" not in project.asv("run")
    stored = project.stored(checkout.first)
    assert stored["results"]["basic.track_pins"][0] == [1]
    assert (stored["requirements"]["asv-runner"], stored["requirements"]["torch"]) == (
        "0.3.2",
        "2.13.0",
    )


def test_the_machine_is_described_without_a_file_or_a_terminal(project, checkout, tmp_path):
    project.asv("run", "-m", "runner 7")
    assert project.stored(checkout.first)["params"]["machine"] == "runner 7"
    assert json.loads((project.path / ".asv/results/runner 7/machine.json").read_text())["cpu"]
    assert not (tmp_path / ".asv-machine.json").exists()


def test_a_quick_run_stores_nothing(project):
    assert "track_value" in project.asv("run", "--quick")
    assert not list(project.path.glob(".asv/results/*"))


def test_asv_reads_what_we_store(project, checkout):
    second = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    project.asv("run", "main")
    assert "| + " in project.asv("compare", checkout.first, second)
    assert "track_value" in project.asv("show", second)
    project.asv("publish")
    assert (project.path / ".asv/html/index.json").exists()
    assert "No problems found" in project.asv("check")


def test_stock_mode_is_asv_itself_on_our_builds(project, checkout):
    project.suite(
        basic="""
        import sys, torchrl
        def track_value(): return torchrl.VALUE + 100 * sys.argv[0].endswith("asv/benchmark.py")
        """
    )
    second = checkout.commit({"torchrl/work.py": "VALUE = 50"})
    output = project.asv("continuous", checkout.first, second, status=1, TORCHRL_ASV_STOCK=1)
    assert "PERFORMANCE DECREASED" in output
    assert project.results(checkout.first) == {"basic.track_value": [101]}
    assert project.results(second) == {"basic.track_value": [150]}


def test_a_second_run_waits_for_the_first(project, tmp_path):
    started, proceed = tmp_path / "started", tmp_path / "proceed"
    project.suite(
        basic=f"""
        import os, time
        def track_value():
            open({str(started)!r}, "w").close()
            while not os.path.exists({str(proceed)!r}): time.sleep(0.05)
            return 1
        """
    )
    first = project.start("asv", "run")
    eventually(started.exists)
    second = project.start("asv", "run")
    assert "Waiting for it to end" in second.stdout.readline()
    proceed.touch()
    for process in (first, second):
        process.communicate()
        assert process.returncode == 0


def test_setup_cache_has_a_timeout_of_its_own(project, checkout):
    project.suite(
        basic="""
        import time
        class Hanging:
            timeout = 600
            def setup_cache(self): time.sleep(600)
            setup_cache.timeout = 0.1
            def track_it(self, _): return 1
        """
    )
    assert "timed out after 0.1 s" in project.asv("run", status=2)


def test_each_timed_slice_waits_for_the_gpu(project, checkout):
    """A stand-in for the device's queue, whose kernels count only once something waits for them."""
    project.suite(
        basic="""
        import sys, types
        class Launching:
            now = queued = 0.0
            def timer(self): return self.now
            def synchronize(self, _): self.now, self.queued = self.now + self.queued, 0
            def setup(self):
                self.queued = 99
                sys.modules["torch.cuda"] = types.SimpleNamespace(
                    reset_peak_memory_stats=int, memory_allocated=int,
                    is_initialized=lambda: True, synchronize=self.synchronize,
                    current_device=lambda: 0, device_count=lambda: 1,
                )
            def time_launch(self):
                self.now += 2**-20
                self.queued += 2**-10
        """
    )
    project.asv("run", *ONE_ROUND)
    assert project.results(checkout.first) == {"basic.Launching.time_launch": [2**-10 + 2**-20]}
