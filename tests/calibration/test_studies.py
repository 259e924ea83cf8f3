"""What the studies draw and count. Their trials are measurements, not tests."""

import re

import pytest
import study
from fakes import ROOT
from studies import planted, speed

from torchrl_asv.calibration.records import CaseResult, Culprit, MeasureResult, Record, Suspect, Why
from torchrl_asv.git.repository import Repository
from torchrl_asv.support.errors import Error

RELEASES = [speed.Release(name, name, ()) for name in ("this", "other")]


def record(seconds=1, status=0, **fields):
    return Record(seconds=seconds, memory=1, status=status, **fields)


def with_measure(verdict):
    return [CaseResult("a", "same", measures={"memory": MeasureResult(verdict)})]


def naming(*functions):
    return [CaseResult("a", "slower", why=Why([Suspect(name, "m.py") for name in functions]))]


def test_the_measurements_name_every_study_and_no_other():
    named = re.findall(r"study\.py ([a-z-]+)", (ROOT / "docs/measurements.md").read_text())
    assert set(named) == {"speed", *(each.name for each in study.STUDIES)}


@pytest.mark.parametrize(
    ("tally", "fields", "counts"),
    [
        (planted.ALARM, {"cases": [CaseResult("a", "faster")]}, True),
        (planted.ALARM, {"cases": [CaseResult("a", "undecided")]}, False),
        (planted.ALARM, {"cases": with_measure("slower")}, True),
        (planted.ALARM, {"cases": with_measure("faster")}, True),
        (planted.ALARM, {"cases": [CaseResult("a", "same", results="differ")]}, True),
        (planted.ALARM, {"rows": with_measure("faster")}, True),
        (planted.ALL_SLOWER, {"cases": naming(), "expected": ["a"]}, True),
        (planted.ALL_SLOWER, {"cases": naming(), "expected": ["a", "not chosen"]}, False),
        (planted.NAMED_FIRST, {"cases": naming("f", "g"), "expected": ["m.py::f"]}, True),
        (planted.NAMED_FIRST, {"cases": naming("g", "f"), "expected": ["m.py::f"]}, False),
        (planted.BLAMED, {"culprits": [Culprit(["a"])], "expected": ["a"]}, True),
        (planted.BLAMED, {"culprits": [Culprit(["a", "b"])], "expected": ["a"]}, False),
        (planted.BLAMED, {"status": 1}, True),
        (planted.BLAMED, {"status": 2}, False),
    ],
)
def test_what_a_tally_counts(tally, fields, counts):
    assert tally.counts(record(**fields)) == counts


def test_drawn_commits_are_of_recent_code_and_three_edit_workers(checkout, monkeypatch):
    monkeypatch.setattr(speed, "RECENT_COMMITS", 9)
    checkout.commit({"torchrl/collectors/old.py": ""})
    files = ("collectors/a.py", "envs/batched_envs.py", "envs/async_envs.py")
    workers = {checkout.commit({f"torchrl/{name}": ""}) for name in files}
    others = {checkout.commit({f"torchrl/{name}.py": ""}) for name in "abcdef"}
    tip = Repository(checkout.path).commit(checkout.commit({"torchrl/notes.txt": ""}))
    draws = [speed.drawn(tip, seed, 5) for seed in range(4)]
    assert all(len(set(each)) == 5 and workers < set(each) < workers | others for each in draws)
    assert draws[0] == speed.drawn(tip, 0, 7)[:5] != draws[1]
    with pytest.raises(Error, match="too few commits"):
        speed.drawn(tip, 0, 10)


def test_the_medians_are_of_the_real_commits_that_both_releases_have():
    seconds = {"a-this": 10, "b-this": 30, "c-this": 99, "step_mdp-this": 99}
    made = {name: record(taken, summary="Fine.") for name, taken in seconds.items()}
    labels = ["a", "b", "c", "step_mdp"]
    assert speed.table(labels, RELEASES, made).endswith("Median of 3 commits, this: 30 s")
    made |= {"a-other": record(100), "b-other": record(300, 2, stopped=True)}
    text = " ".join(speed.table(labels, RELEASES, made | {"step_mdp-other": record()}).split())
    assert "| b | this | 30 | 0 | | Fine. | | b | other | 300 | stopped |" in text
    assert text.endswith("other: 200 s Ratio of this to other: 0.10")
