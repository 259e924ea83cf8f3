"""Which variants `versus` pairs, and what it says to a grid that has none."""

import itertools

import pytest

from torchrl_asv.selection.variants import Grid
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.errors import Error


def benchmark(name="work", **values):
    params = [list(map(repr, each)) for each in values.values()]
    facts = {"name": name, "params": params, "param_names": list(values)}
    labels = enumerate(itertools.product(*params))
    return [Case(f"{name}({', '.join(each)})", "", facts, index, "") for index, each in labels]


WORK = benchmark(mode=["a", "b c", None], shape=[(1, 2), 1_000])


def pairs(cases, over, *options):
    paired, _ = Grid.parse(over, options).paired(cases)
    return [(task.baseline.combination, task.case.combination) for task in paired]


def test_the_first_value_is_the_baseline_of_each_combination():
    assert pairs(WORK, "mode") == [
        (("'a'", shape), (mode, shape))
        for shape in ("(1, 2)", "1000")
        for mode in ("'b c'", "None")
    ]


@pytest.mark.parametrize("typed", ["mode=None,b c", "mode = none, 'b c'", 'mode=None,"b c"'])
@pytest.mark.parametrize("shape", ["(1, 2)", "(1,2)"])
def test_param_narrows_and_orders_the_values_however_they_are_typed(typed, shape):
    assert pairs(WORK, "mode", typed, f"shape={shape}") == [
        (("None", "(1, 2)"), ("'b c'", "(1, 2)"))
    ]


def test_a_value_can_meet_itself():
    assert pairs(WORK, "mode", "mode=a,a", "shape=1_000") == [(("'a'", "1000"),) * 2]


def test_a_combination_without_its_baseline_is_named():
    paired, notes = Grid.parse("mode", []).paired([WORK[0], *WORK[2:]])
    assert len(paired) == 2 and "1 combination" in notes[0]


@pytest.mark.parametrize(
    ("cases", "over", "options", "words"),
    [
        (benchmark(), "mode", [], 'param_names = ["option"]'),
        (WORK, "mod", [], "Its parameters are: mode, shape"),
        (WORK, None, [], "with --over: mode, shape"),
        (WORK, "mode", ["size=1"], "none of: mode, shape"),
        (WORK, "mode", ["mode=a,z"], "no value 'z'"),
        (WORK, "mode", ["mode"], "Write NAME=A,B"),
        (WORK[:2], "mode", [], "No combination has two values"),
        (benchmark(a=[1, 2], b=range(41)), "a", [], "41 comparisons, and the limit is 40"),
    ],
)
def test_a_grid_that_cannot_be_measured_is_one_message(cases, over, options, words):
    with pytest.raises(Error) as refusal:
        pairs(cases, over, *options)
    assert words in str(refusal.value)


def test_a_scripts_placeholders_need_values():
    grid = Grid.parse("n", ["n=1,2"])
    assert grid.of_script("script:x.py --n={n} ${HOME}") == [{"n": "1"}, {"n": "2"}]
    with pytest.raises(Error, match="Add --param size=A,B"):
        grid.of_script("script:x.py {n} {size}")
