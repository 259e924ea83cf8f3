"""Which units are rates."""

import pytest

from torchrl_asv.stats.direction import higher_is_better

RATES = ["frames/s", "it / sec", "steps per second", "steps_per_sec", "FPS", "kHz", "MB/min"]
COSTS = ["seconds", "bytes", "unit", "bytes/step", "ms/sample", "s per step", "steps", "helpers"]


@pytest.mark.parametrize("unit", RATES + COSTS)
def test_a_rate_is_better_when_higher_unless_the_benchmark_says_otherwise(unit):
    assert higher_is_better({"unit": unit}) == (unit in RATES)
    assert higher_is_better({"unit": unit, "higher_is_better": unit in COSTS}) == (unit in COSTS)
