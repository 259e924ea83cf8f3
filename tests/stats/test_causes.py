"""Which functions a profile's difference is blamed on."""

import pytest

from torchrl_asv.stats.causes import Sides
from torchrl_asv.stats.profiles import Frame, Lane, Profile, Sample
from torchrl_asv.stats.ranking import costs, ranking
from torchrl_asv.worker.protocol import Counted, Summary


def profile(code, **seconds):
    callees = {"edited": ["callee"]}
    functions = {
        name: Counted(name, "f.py", 1, 1, spent, code * (name == "edited"), callees.get(name, []))
        for name, spent in ({"a": 20, "b": 20, "c": 20, "edited": 5, "callee": 5} | seconds).items()
    }
    return Summary(functions, 1, 1, sum(row.seconds for row in functions.values()))


def sides(base, head, code_of=lambda _: ""):
    return Sides(base, head, code_of)


def test_the_edit_and_its_callees_come_first_and_noise_is_left_out():
    base = profile("old", noisy=20, far=10)
    head = profile("new", noisy=24, far=40, callee=15)
    assert [s.function for s in sides(base, head).by_own_time(1).suspects] == [
        "edited",
        "callee",
        "far",
    ]


def test_nothing_is_named_with_a_share_against_the_verdict():
    base, head = profile("old", far=10), profile("new", edited=4, callee=1, far=40)
    shares = {s.function: s.share for s in sides(base, head).by_own_time(1).suspects}
    assert shares == {"edited": 0, "far": 30 / 80}


def test_no_share_exceeds_the_whole_change():
    found = sides(profile("old"), profile("new", edited=30)).by_own_time(1, most=0.1)
    assert [s.share for s in found.suspects] == [0.1]


def test_of_many_edits_only_those_that_explain_the_change_are_named():
    def release(code, helper_calls):
        idle = {name: Counted(name, "f.py", 1, 1, 20, code) for name in "abcdef"}
        caller = Counted("caller", "f.py", 1, 1, 1, code, ["helper"])
        helper = Counted("helper", "f.py", 1, helper_calls, 10 * helper_calls)
        functions = idle | {"caller": caller, "helper": helper}
        return Summary(functions, 1, 1, sum(row.seconds for row in functions.values()))

    found = sides(release("old", 1), release("new", 4)).by_own_time(1)
    assert [(s.function, s.share) for s in found.suspects] == [("helper", 30 / 131), ("caller", 0)]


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
    both = sides(profile("same"), profile("same"), lambda key: code * key.endswith(":policy"))
    found = both.by_samples(profiles, 1)
    assert [(s.function, s.place, s.waiting, s.code) for s in found.suspects] == [
        ("policy", "worker", False, code),
        ("await_batch", "main", True, ""),
    ]
    assert [s.share for s in found.suspects] == pytest.approx([0.4, 0.4])


def test_sampling_noise_names_nothing():
    profiles = [collector(1.0, 100), collector(1.02, 115)]
    found = sides(profile("same"), profile("same")).by_samples(profiles, 0)
    assert found.suspects == []


def test_one_profile_lists_work_before_idle_threads():
    found = [(c.frame.function, c.working, c.waiting) for c in costs(collector(1.0, 100))]
    assert [name for name, *_ in found] == ["step", "await_batch", "policy", "stack", "await_order"]
    assert [*found[0][1:], *found[1][1:]] == pytest.approx([1.6, 0, 0, 0.9])


def case(*stacks):
    """Each stack has its number of samples, and then its frames as `function:line`."""
    samples = []
    for ticks, *frames in stacks:
        parts = [frame.split(":") for frame in frames]
        stack = tuple(Frame(name, "torchrl/f.py", int(line)) for name, line in parts)
        samples += [Sample(stack)] * ticks
    return costs(Profile([Lane("main", "main", samples)], 1.0), {"torchrl/f.py:wrapper"})


def test_the_ranking_weighs_areas_alike_and_passes_over_wrappers():
    step = case(
        (6, "step:1", "wrapper:2", "convert:10"), (2, "reset:3", "convert:11"), (2, "step:4")
    )
    loss = case((3, "loss:5", "convert:11"), (6, "loss:6"), (1, "loss:6", "wrapper:2"))
    found = ranking({"envs": [step], "losses": [loss, case((10, "loss:7"))]})
    assert {each.cost.frame.function: each.shares for each in found} == {
        "convert": pytest.approx({"envs": 0.8, "losses": 0.15}),
        "loss": pytest.approx({"losses": 0.85}),
        "step": pytest.approx({"envs": 0.2}),
    }
    assert [each.cost.working for each in found] == pytest.approx([0.475, 0.425, 0.1])
    assert (found[0].cost.costliest_line.line, found[0].cost.usual_caller) == (10, "step")


def test_the_ranking_counts_workers_work_and_not_the_wait_for_it():
    found = ranking({"collectors": [costs(collector(1.0, 100))]})
    assert {each.cost.frame.function: each.cost.working for each in found} == pytest.approx(
        {"step": 16 / 21, "policy": 4 / 21, "stack": 1 / 21}
    )


def test_a_librarys_caller_is_the_scripts_nearest_function():
    files = {"<module>": "a.py", "run": "hydra/main.py", "update": "a.py", "backward": "torch/b.py"}
    sample = Sample(tuple(Frame(name, file, 1) for name, file in files.items()))
    (cost,) = costs(Profile([Lane("main", "main", [sample])], 1.0))
    assert (cost.frame.function, cost.usual_caller) == ("backward", "update")
