"""A few cases stand for the others on their path through a change, and for no other case."""

import pytest
from fakes import write
from simulate import case

from torchrl_asv.comparison import siblings
from torchrl_asv.engine.sampler import Measurement
from torchrl_asv.selection.selection import Selection
from torchrl_asv.stats.rule import Judgement, Rule, Verdict
from torchrl_asv.suite.tasks import Task
from torchrl_asv.worker.protocol import Costs

WORK = """
def cost(size):
    seconds = 0.01
    {edit}
    return seconds
"""
# Its clock counts what the function returns, so that the times have no noise.
SUITE = """
import torchrl
class Family:
    params = list(range(10))
    now = 0.0
    def timer(self): return self.now
    def time_it(self, size): self.now += torchrl.cost(size)
"""


def compared(project, checkout, edit, status):
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic=SUITE)
    checkout.commit({"torchrl/work.py": WORK.format(edit="")})
    write(checkout.path, {"torchrl/work.py": WORK.format(edit=edit)})
    output = project.asv("continuous", "main", "WORKTREE", status=status)
    return output, {row["name"][-2]: row for row in project.report()["cases"]}


def test_only_the_sibling_on_another_path_is_measured_beside_three(project, checkout):
    """Its slowdown is below what a brief pair would notice."""
    output, rows = compared(project, checkout, "seconds *= 1.02 if size == 7 else 1", 0)
    measured = {size for size, row in rows.items() if row["pairs"]}
    assert len(measured) == 4 and rows["7"]["ratio"] == pytest.approx(1.02)
    stand_ins = sorted(rows[size]["name"] for size in measured - {"7"})
    assert all(sorted(rows[size]["stood_for_by"]) == stand_ins for size in rows.keys() - measured)
    assert "4 same, 6 stood for" in output and "for 6 of basic.Family.time_it" in output
    assert project.report()["unreached"] == []


def previews(ratios, paths):
    found, selection = {}, Selection(["edit"])
    for number, (ratio, path) in enumerate(zip(ratios, paths, strict=True)):
        each = Measurement(Task(case(f"a({number})")))
        costs = [Costs({}, {"path": {"old": 5}}), Costs({}, {"path": {"old": 5} | path})]
        judgement = Judgement(Verdict.UNDECIDED, ratio)
        found[each] = Measurement(each.task, costs=[costs], judgement=judgement)
        selection.chosen[each.case], selection.shares[each.case] = ["edit"], number
    return siblings.grouped(found, selection, Rule(len(found)))


def names(measurements):
    return [each.case.name[2] for each in measurements]


def test_a_slowdown_that_no_path_shows_is_left_to_the_brief_pair():
    (group,) = previews([1, 1.04, 1, 0.9, 1, 1, 1], [{"new": 1}] * 7)
    assert (names(group.stand_ins), names(group.others)) == (["6", "5", "4"], ["2", "0"])


def test_a_path_is_the_same_however_often_it_is_taken():
    groups = previews([1] * 3, [{"a": 1, "b": 2}, {"a": 3, "b": 6}, {"a": 1, "b": 3}])
    assert [names(group.stand_ins) for group in groups] == [["1", "0"], ["2"]]


@pytest.mark.parametrize(
    ("judgement", "sign"),
    [
        (Judgement(Verdict.SAME, 1.01), False),
        (Judgement(Verdict.UNDECIDED, 0.98, not_slower=True), False),
        (Judgement(Verdict.UNDECIDED, 0.95, not_slower=True), True),
        (Judgement(Verdict.UNDECIDED, 1.02), True),
        (Judgement(Verdict.FASTER, 0.8), True),
        (Judgement(Verdict.SLOWER, 1.2), True),
    ],
)
def test_any_sign_in_a_stand_in_widens_to_the_others(judgement, sign):
    (group,) = previews([1] * 5, [{}] * 5)
    for each in group.stand_ins:
        each.judgement = Judgement(Verdict.SAME, 1)
    group.stand_ins[1].judgement = judgement
    assert group.show_a_sign(Rule(5)) == sign
