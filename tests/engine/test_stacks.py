"""From py-spy's frames to waits, operations and lanes."""

import json
from pathlib import Path

import pytest

from torchrl_asv.engine import stacks
from torchrl_asv.engine.spy import NoSamplesError, Recording

CALL = ("sampled", "/x/path/_torchrl_asv_worker/profiling.py")
WORK = ("step", "/cache/torchrl-1/torchrl/envs.py")
IDLE = ("Channel.take", "/x/path/_torchrl_asv_worker/channel.py")
START = ("BaseProcess.run", "/usr/lib/python3.11/multiprocessing/process.py")
LIBC, TORCH = "/lib/libc.so.6", "/env/site-packages/torch/lib/libtorch_cpu.so"


def profile(folder, threads, seen=None):
    frames = list(dict.fromkeys(f for samples in threads.values() for s in samples for f in s))
    lanes = [
        {
            "name": f'Process {pid} Thread {pid} "MainThread"',
            "samples": [list(map(frames.index, sample)) for sample in samples],
        }
        for pid, samples in threads.items()
    ]
    shared = {"frames": [{"name": name, "file": file, "line": 1} for name, file in frames]}
    (folder / "samples.json").write_text(json.dumps({"shared": shared, "profiles": lanes}))
    recording = Recording(folder / "samples.json", 10, started=0, ended=1, seen=seen or {})
    return stacks.profile_of(recording, [Path("/cache/torchrl-1")], 1.0)


@pytest.mark.parametrize(
    ("below", "waiting", "operation"),
    [
        ([], False, ""),
        ([("clock_nanosleep", LIBC)], True, ""),
        ([("0x7f01", LIBC)], False, ""),
        ([("0x1", "/lib/_multiprocessing.cpython-311.so"), ("0x7f01", LIBC)], True, ""),
        ([("Condition.wait", "/usr/lib/python3.11/threading.py"), ("0x7f01", LIBC)], True, ""),
        ([("at::_ops::index_select::call", TORCH), ("0x7f", LIBC)], False, "aten::index_select"),
        ([("at::_ops::linear::call", TORCH), ("at::_ops::mm::call", TORCH)], False, "aten::linear"),
        ([("mj_sleep", "/env/libmujoco.so.4")], False, "mj_sleep (libmujoco.so.4)"),
    ],
)
def test_native_frames_say_what_a_line_does(tmp_path, below, waiting, operation):
    sample = profile(tmp_path, {10: [[IDLE, CALL, WORK, *below]] * 20}).lanes[0].samples[0]
    assert (sample.waiting, sample.operation) == (waiting, operation)
    assert sample.stack[0].file == "torchrl/envs.py"
    assert not any(frame.file.startswith("/") for frame in sample.stack)


def test_lanes_hold_the_time_of_the_calls_and_no_bystander(tmp_path):
    threads = {
        10: [[IDLE]] * 10 + [[CALL, WORK]] * 30,
        11: [[IDLE, ("poll", LIBC)]] * 40,
        12: [[IDLE, START, WORK]] * 40,
        13: [[IDLE, START, WORK]] * 10,
    }
    lanes = profile(tmp_path, threads, seen={13: 0.75}).lanes
    assert [(lane.name, len(lane.samples)) for lane in lanes] == [
        ("main", 30),
        ("worker 1", 30),
        ("worker 2", 30),
    ]
    assert [tick for tick, sample in enumerate(lanes[2].samples) if sample] == [*range(10, 20)]
    assert [frame.function for frame in lanes[1].samples[0].stack] == ["step"]


@pytest.mark.parametrize("threads", [{10: [[CALL, WORK]] * 3}, {}])
def test_a_few_samples_make_no_profile(tmp_path, threads):
    with pytest.raises(NoSamplesError, match="too soon"):
        profile(tmp_path, threads)
