"""Which functions a profile's difference is blamed on."""

import pytest

from torchrl_asv.stats.causes import Sides
from torchrl_asv.stats.profiles import Frame, Lane, Profile, Sample, costs
from torchrl_asv.worker.protocol import Counted, Summary


def profile(code, **seconds):
    callees = {"edited": ["callee"]}
    functions = {
        name: Counted(name, "f.py", 1, 1, spent, code * (name == "edited"), callees.get(name, []))
        for name, spent in ({"a": 20, "b": 20, "c": 20, "edited": 5, "callee": 5} | seconds).items()
    }
    return Summary(functions, 1, 1, sum(row.seconds for row in functions.values()))


def test_the_edit_and_its_callees_come_first_and_noise_is_left_out():
    base = profile("old", noisy=20, far=10)
    head = profile("new", noisy=24, far=40, callee=15)
    assert [s.function for s in Sides(base, head).by_own_time(1).suspects] == [
        "edited",
        "callee",
        "far",
    ]


def test_nothing_is_named_with_a_share_against_the_verdict():
    base, head = profile("old", far=10), profile("new", edited=4, callee=1, far=40)
    shares = {s.function: s.share for s in Sides(base, head).by_own_time(1).suspects}
    assert shares == {"edited": 0, "far": 30 / 80}


def test_no_share_exceeds_the_whole_change():
    found = Sides(profile("old"), profile("new", edited=30)).by_own_time(1, most=0.1)
    assert [s.share for s in found.suspects] == [0.1]


def lane(name, place, **ticks):
    """A function whose name starts with `await` waits. Each calls a library that does the work."""
    samples = []
    for function, number in ticks.items():
        stack = Frame(function, "torchrl/f.py", 1), Frame("forward", "torch/nn.py", 1)
        samples += [Sample(stack, waiting=function.startswith("await"))] * number
    return Lane(name, place, samples)


def collector(seconds, policy):
    workers = [lane(name, "worker", step=400, policy=policy) for name in ("one", "two")]
    ticks = 400 + policy
    idle = lane("idle", "thread", await_order=ticks)
    return Profile(
        [lane("main", "main", stack=50, await_batch=ticks - 50), idle, *workers], seconds
    )


@pytest.mark.parametrize("code", ["edited", ""])
def test_a_workers_function_comes_before_the_wait_for_it(code):
    profiles = [collector(1.0, 100), collector(1.4, 300)]
    sides = Sides(profile("same"), profile("same"))
    found = sides.by_samples(profiles, lambda key: code * key.endswith(":policy"), 1)
    assert [(s.function, s.place, s.waiting, s.code) for s in found.suspects] == [
        ("policy", "worker", False, code),
        ("await_batch", "main", True, ""),
    ]
    assert [s.share for s in found.suspects] == pytest.approx([0.4, 0.4])


def test_sampling_noise_names_nothing():
    profiles = [collector(1.0, 100), collector(1.02, 115)]
    found = Sides(profile("same"), profile("same")).by_samples(profiles, lambda _: "", 0)
    assert found.suspects == []


def test_one_profile_lists_work_before_idle_threads():
    found = [(c.frame.function, c.working, c.waiting) for c in costs(collector(1.0, 100))]
    assert [name for name, *_ in found] == ["step", "await_batch", "policy", "stack", "await_order"]
    assert [*found[0][1:], *found[1][1:]] == pytest.approx([1.6, 0, 0, 0.9])
