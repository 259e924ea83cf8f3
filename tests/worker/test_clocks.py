"""What is no part of a slice's time: other programs' turns, the other side's, and idle GPUs."""

import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from torchrl_asv.worker import protocol
from torchrl_asv.worker.channel import Channel
from torchrl_asv.worker.workloads import benchmark


@pytest.fixture
def timed(monkeypatch):
    """A benchmark on a clock that only the test moves."""
    world = SimpleNamespace(now=0.0, waits=0.0)

    def now():
        return world.now

    for name in ("perf_counter", "wall_timer"):
        monkeypatch.setattr(benchmark, name, now)
    monkeypatch.setattr(benchmark, "core_waits", lambda: world.waits)
    monkeypatch.setattr(benchmark, "_concurrent", lambda: False)

    def slice_of(call, concurrent=False):
        case = SimpleNamespace(
            call=lambda: None,
            benchmark=SimpleNamespace(_build_params=tuple, func=call, timer=now),
            meter=SimpleNamespace(add_slice=lambda *_: None),
            call_seconds=[],
            _concurrent=concurrent,
        )
        return benchmark.Benchmark.time(case, 2)

    return world, slice_of


@pytest.mark.parametrize(("concurrent", "waited"), [(False, 6), (True, 0)])
def test_a_wait_for_the_core_counts_only_beside_the_cases_own_workers(timed, concurrent, waited):
    world, slice_of = timed

    def call():
        world.now += 4
        world.waits += 3

    assert slice_of(call, concurrent) == protocol.Slice(8, waited)


def test_only_the_wait_for_gpus_in_use_is_timed(timed, monkeypatch):
    world, slice_of = timed
    pending = {0: 0, 3: 0}

    def reserved(device):
        world.now += 100
        return device in pending

    def synchronize(device):
        world.now += pending[device]
        pending[device] = 0

    cuda = SimpleNamespace(is_initialized=lambda: True, current_device=int, device_count=lambda: 8)
    cuda.memory_reserved, cuda.synchronize = reserved, synchronize
    monkeypatch.setitem(sys.modules, "torch.cuda", cuda)
    assert slice_of(lambda: pending.update({0: 1, 3: 2})).seconds == 3


def test_held_clocks_leave_out_the_time_for_which_the_process_was_suspended(tmp_path):
    code = """if True:
        import sys, time, timeit, types
        from torchrl_asv.worker import clocks
        work = sys.modules["torchrl.work"] = types.ModuleType("work")
        work.now = real = time.monotonic
        with open(sys.argv[1], "wb", 0) as file:
            file.write(bytes(8))
            clocks.hold(sys.argv[1], "benchmarks")
            file.seek(0)
            file.write((1000 * 10**9).to_bytes(8, sys.byteorder))
        others = work.now(), timeit.default_timer()
        for held in (time.monotonic(), time.monotonic_ns() / 1e9, *others):
            print(round(real() - held, -2))
    """
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "paused"], text=True)
    assert printed.split() == ["1000.0"] * 4


def test_descriptors_need_no_answer_so_any_two_pythons_can_exchange_them(tmp_path):
    ours, theirs = (Channel(end.detach()) for end in socket.socketpair())
    with ours, theirs, (tmp_path / "file").open("w") as file:
        ours.post(protocol.ForkServer({"A": "1"}))
        ours.post_descriptors(file.fileno(), file.fileno())
        assert theirs.take() == protocol.ForkServer({"A": "1"})
        for descriptor in theirs.take_descriptors():
            with open(descriptor, "w") as copy:
                copy.write("x")
        assert not ours.poll()
    assert (tmp_path / "file").read_text() == "xx"
