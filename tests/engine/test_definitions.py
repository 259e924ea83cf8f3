"""Functions are followed from base's sources to head's."""

from types import SimpleNamespace

import pytest
from fakes import write

from torchrl_asv.engine.definitions import Difference, wrappers
from torchrl_asv.stats.causes import Sides, following
from torchrl_asv.stats.profiles import Frame, Lane, Profile, Sample
from torchrl_asv.worker.protocol import Counted, Summary

STEP = "class {}:\n    def step(self): return {}\n"
OLD = "torchrl/old.py:Env.step"


def build(folder, **files):
    write(folder / "torchrl", {f"{name}.py": text for name, text in files.items()})
    return SimpleNamespace(folders={"torchrl": folder})


@pytest.mark.parametrize(
    ("files", "key", "code"),
    [
        ({"new": STEP.format("Env", 1)}, "torchrl/new.py:Env.step", ""),
        ({"new": STEP.format("Env", 2)}, "torchrl/new.py:Env.step", "edited"),
        ({"old": STEP.format("Mixin", 1)}, "torchrl/old.py:Mixin.step", ""),
    ],
)
def test_a_function_that_moved_is_neither_gone_nor_new(tmp_path, files, key, code):
    builds = build(tmp_path / "a", old=STEP.format("Env", 1)), build(tmp_path / "b", **files)
    found = Difference(builds, [OLD], [key])
    assert (found.moves, found.code_of(key)) == ({OLD: key}, code)


@pytest.mark.parametrize(("text", "code"), [(STEP.format("Env", 1), ""), ("", "gone")])
def test_one_that_no_longer_runs_is_gone_only_if_no_file_has_gained_it(tmp_path, text, code):
    builds = build(tmp_path / "a", old=STEP.format("Env", 1)), build(tmp_path / "b", new=text)
    assert Difference(builds, [OLD], []).code_of(OLD) == code


def test_a_move_explains_nothing():
    def ran(file):
        counted = Counted("Env.step", file, 1, 1, 1.0)
        samples = [Sample((Frame("Env.step", file, 1),))] * 100
        summary = Summary({f"{file}:Env.step": counted}, 1, 1, 1.0)
        return summary, Profile([Lane("main", "main", samples)], 1.0)

    (base, old), (head, new) = ran("torchrl/old.py"), ran("torchrl/new.py")
    moves = {OLD: "torchrl/new.py:Env.step"}
    sides = Sides(following(base, moves), head, lambda _: "")
    assert sides.by_own_time(0).suspects == []
    assert sides.by_samples([old.following(moves), new], 0).suspects == []


def test_wrappers_are_told_from_other_inner_functions(tmp_path):
    source = """
        def plain(function):
            def inner(*args): return function(*args)
        class Marked:
            def __call__(self, function):
                @functools.wraps(function)
                def inner(data): return data
        def apply(tensors):
            def inner(*keys): return select(keys)
        """
    keys = [f"torchrl/a.py:{name}.<locals>.inner" for name in ("plain", "Marked.__call__", "apply")]
    assert wrappers(build(tmp_path, a=source), keys) == set(keys[:2])
