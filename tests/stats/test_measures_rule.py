import pytest

from torchrl_asv.stats.measures import MEASURES, MIB, Measure
from torchrl_asv.stats.rule import Rule
from torchrl_asv.stats.samples import Pair


@pytest.mark.parametrize(
    ("measure", "base", "head", "verdict"),
    [
        (Measure.SETUP, 0.0002, 0.5, "slower"),
        (Measure.SETUP, 0.0002, 0.01, "same"),
        (Measure.SETUP, 10, 11, "same"),
        (Measure.MEMORY, 0, 400 * MIB, "slower"),
        (Measure.MEMORY, 0, MIB, "same"),
        (Measure.THREADS, 8, 1, "slower"),
        (Measure.THREADS, 1, 8, "faster"),
        (Measure.GRAPH_BREAKS, 0, 1, "slower"),
        (Measure.GRAPH_BREAKS, 100, 101, "slower"),
        (Measure.GRAPH_BREAKS, 0, 0, "same"),
    ],
)
def test_a_change_must_pass_both_parts_of_the_floor(measure, base, head, verdict):
    scale = MEASURES[measure]
    assert scale.judge(Rule(200), [Pair(base, head)] * 4).verdict == verdict
    assert (scale.worsening(base, head) > scale.floor) == (verdict == "slower")
