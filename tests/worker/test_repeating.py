"""Ordinary asv classes, whose calls may use up what `setup` made."""

import pytest

from torchrl_asv.worker import repeating
from torchrl_asv.worker.errors import UnusableError

POPPING = """
import torchrl
class Pop:
    number = {number}
    now = 0
    def timer(self): return self.now
    def setup(self): self.items = [0.001 * torchrl.VALUE] * 100
    def time_pop(self): self.now += self.items.pop()
"""


def test_with_number_set_setup_runs_before_each_sample(project, checkout):
    project.suite(basic=POPPING.format(number=100))
    head = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    project.asv("continuous", "HEAD", status=1)
    (row,) = project.report()["cases"]
    assert (row["base"], row["head"]) == pytest.approx((0.001, 0.002)) and row["why"]
    project.asv("run", "HEAD^!")
    assert project.results(head)["basic.Pop.time_pop"] == pytest.approx([0.002])


def test_without_it_a_call_that_runs_out_names_the_remedy(project, checkout):
    project.suite(basic=POPPING.format(number=0).replace("* 100", "* 3"))
    checkout.commit({"torchrl/work.py": "VALUE = 2"})
    assert "set `number = 1`" in project.asv("continuous", "HEAD", status=2)


def test_a_sorted_list_is_refused(project, checkout):
    project.suite(
        basic="""
        import random
        class Sort:
            def setup(self): self.items = [random.random() for _ in range(20_000)]
            def time_sort(self): self.items.sort()
        """
    )
    checkout.commit({"torchrl/work.py": "VALUE = 2"})
    output = project.asv("continuous", "HEAD", status=2)
    assert "the first call after `setup` takes" in output and "`number = 1`" in output


@pytest.mark.parametrize(
    ("firsts", "busy", "refused"),
    [([9, 9, 9], False, True), ([9, 1, 1], False, False), ([9, 9, 9], True, False)],
    ids=["used up", "a cold process", "initialized lazily"],
)
def test_only_a_first_call_that_does_all_the_work_is_refused(monkeypatch, firsts, busy, refused):
    state = {"now": 0, "fresh": False}
    helpers = [eval(f"lambda: {number}") for number in range(12)]
    monkeypatch.setattr(repeating.time, "thread_time", lambda: state["now"])

    def initialize():
        state["now"] += firsts.pop(1) if firsts[1:] else 0

    def call():
        if state.pop("fresh", False):
            initialize()
        for helper in helpers if busy else ():
            helper()

    try:
        repeating.check([firsts[0], 1, 1], lambda: state.update(fresh=True), call)
    except UnusableError:
        assert refused
    else:
        assert not refused
