"""The measures that are worked out from a loop's slices."""

import pytest

from torchrl_asv.engine.costs import add_p95
from torchrl_asv.stats.samples import Block
from torchrl_asv.worker import meter
from torchrl_asv.worker.protocol import Costs


def test_cpu_holds_the_workers_and_driver_cpu_does_not(monkeypatch):
    ours = meter.psutil.Process()
    monkeypatch.setattr(meter.psutil.Process, "children", lambda *_, **__: [ours])
    monkeypatch.setattr(meter, "_cpu_beside", lambda workers: 6.0 * len(workers))
    counters = meter.Meter()
    for calls, seconds in ((1, 50), (4, 1), (1, 1.5)):  # a first slice is not warm
        counters.add_slice(calls, seconds)
    values = counters.read(concurrent=True, with_cpu=True).values
    assert (values["driver_cpu"], values["cpu"]) == (0.5, 1.5)
    assert "driver_cpu" not in counters.read(concurrent=False, with_cpu=True).values


def test_p95_sees_one_slow_call_in_ten_and_needs_enough_calls():
    blocks = [Block((1, 1), (1, 9 if number % 5 == 0 else 1)) for number in range(20)]
    costs = [Costs(), Costs()]
    add_p95(costs, blocks[:9])
    assert not costs[0].values
    add_p95(costs, blocks)
    assert [side.values["p95"] for side in costs] == pytest.approx([1, 9])
