import math

import pytest

from torchrl_asv.stats.areas import AreaFigure, figure_of, rest_of
from torchrl_asv.stats.rule import Judgement, Verdict


def case(ratio, reach=1.02, **facts):
    return Judgement(Verdict.UNDECIDED, ratio, ratio / reach, ratio * reach, **facts)


def test_the_figure_is_the_geometric_mean_of_the_cases_that_have_a_ratio():
    found = figure_of("losses", [case(4, 1.21), case(1, 1), Judgement(Verdict.FAILED)])
    assert (found.area, found.cases) == ("losses", 2)
    assert (found.ratio, found.low, found.high) == pytest.approx((2, 2 / 1.1, 2.2))


def test_a_rate_counts_as_its_cost():
    found = figure_of("a", [case(2, higher_is_better=True)])
    assert (found.ratio, found.low, found.high) == pytest.approx((0.5, 0.5 / 1.02, 0.51))


def test_the_rest_is_a_quotient_whose_errors_add_in_squares():
    whole, part = (figure_of("a", [case(r, math.exp(e))]) for r, e in ((3, 0.03), (2, 0.04)))
    rest, reach = rest_of(whole, part), math.exp(0.05)
    assert (rest.ratio, rest.low, rest.high) == pytest.approx((1.5, 1.5 / reach, 1.5 * reach))
    assert rest_of(whole, AreaFigure("a", 0)).ratio is None


def test_nothing_is_made_up():
    assert figure_of("a", []) == AreaFigure("a", 0)
    found = figure_of("a", [case(2), Judgement(Verdict.UNDECIDED, 2)])
    assert (found.cases, found.low, found.high, found.verdict) == (2, None, None, "undecided")


@pytest.mark.parametrize(
    ("ratio", "reach", "verdict"),
    [(1.1, 1.02, "slower"), (0.9, 1.02, "faster"), (1.02, 1.01, "same"), (1.1, 1.2, "undecided")],
)
def test_a_change_is_beyond_the_floor_and_the_interval(ratio, reach, verdict):
    assert figure_of("a", [case(ratio, reach)]).verdict == verdict
