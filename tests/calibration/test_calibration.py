"""Calibration's plants and its table. The trials themselves are measurements, not tests."""

import itertools
import sys
import time
from collections import Counter

import msgspec
import pytest
from fakes import ROOT, write

from torchrl_asv.calibration import plants, summary, trials
from torchrl_asv.calibration.records import CaseResult, Record
from torchrl_asv.git.command import git
from torchrl_asv.suite.discovery import discover
from torchrl_asv.support.errors import Error

BATCHES = [plants.batch(number) for number in (1, 2, 3)]


def record(seconds=1, cases=()):
    return Record(seconds=seconds, memory=1, status=0, cases=list(cases))


def test_each_size_is_planted_once_in_each_of_twenty_cases_of_four_families():
    planted = [plant for batch in BATCHES for plant in batch]
    assert Counter(plant.size for plant in planted) == dict.fromkeys(plants.SIZES, 20)
    assert len(set(planted)) == 60
    assert len({plant.case.partition(".")[0] for plant in planted}) == 4
    assert {p.case for p in planted} <= {case.name for case in discover(ROOT / "benchmarks").cases}


def test_a_plant_spins_for_its_share_of_the_call(checkout, tmp_path, monkeypatch):
    base = checkout.commit({"torchrl/work.py": "def work():\n    for _ in range(99): tick()\n"})
    planter = plants.Planter(checkout.path, base, tmp_path / "clone")
    commit = planter.spinning([plants.Plant("work", "", 0.25)])
    clock = itertools.count()
    monkeypatch.setattr(time, "perf_counter", clock.__next__)
    module = {"tick": clock.__next__}
    exec(git(planter.clone, "show", f"{commit}:torchrl/work.py"), module)
    module["work"]()
    assert next(clock) == 126
    with pytest.raises(Error, match="Cannot plant a slowdown in absent"):
        planter.spinning([plants.Plant("absent", "")])


def test_the_table_counts_misses_as_misses():
    def row(name, verdict, low=None):
        return CaseResult(name, verdict, low=low, high=1.08)

    quiet = [row("a", "same"), row("b", "faster"), row("c", "undecided"), row("d", "failed")]
    planted = [row(p.case, "slower" if p.size > 0.05 else "same", 1.06) for p in BATCHES[0]]
    text = summary.table({"quiet-1": record(cases=quiet), "planted-1": record(cases=planted)})
    text = " ".join(text.split())
    assert "1 false alarm and 1 undecided (25.0%) in 4 verdicts, 1 of them not measured" in text
    assert "| Planted 5% | 0 of 7 found, 7 same |" in text
    assert "| The interval holds the planted size | 7 of 20 |" in text


def test_stock_time_is_estimated_from_the_sample_and_the_multi_process_cases():
    seconds = {"core-1": 300, "stock-spawn-1": 100, "stock-workers-1": 500}
    made = {name: record(taken, [CaseResult("a", "same")]) for name, taken in seconds.items()}
    assert "0.200 of an estimated 1500 s" in summary.table(made, 10)


def test_a_trial_that_the_released_version_saved_is_read():
    report = msgspec.json.decode((ROOT / "tests/data/1149bb6/reports/continuous.json").read_bytes())
    saved = {"seconds": 2.5, "memory": 1, "status": 1, "cases": report["cases"]}
    verdicts = [case.verdict for case in msgspec.convert(saved, Record).cases]
    assert verdicts == [case["verdict"] for case in report["cases"]]


@pytest.fixture
def run(tmp_path):
    """A trial whose program is this code. The report of an earlier one is in its way."""

    def run(code, **options):
        write(tmp_path, {trials.REPORT: '{"summary": "Stale."}'})
        trial = trials.Trial(["continuous"], program=[sys.executable, "-c", code], **options)
        return trials.run(trial, tmp_path, tmp_path / "log")

    return run


def test_stock_asvs_verdicts_come_from_its_output(run):
    output = "| +  | 1ms | 2ms | 2.00 | a.time_it(1) |\nSOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY."
    assert run(f"print({output!r}); exit(1)").cases == [CaseResult("a.time_it(1)", "slower")]


@pytest.mark.parametrize(
    "code",
    [
        "exit('Error: no disk')",
        f"""open('{trials.REPORT}', 'w').write('{{"summary": "x", "error": "Error: no disk"}}')""",
    ],
)
def test_a_command_that_fails_is_no_trial(run, code):
    with pytest.raises(Error, match="`continuous` gave no answer: Error: no disk"):
        run(code)


def test_a_trial_is_stopped_at_its_limit(tmp_path):
    waiting = [sys.executable, "-c", "import signal; signal.pause()"]
    trial = trials.Trial([], program=waiting, most_seconds=0.01)
    assert trials.watch(trial, tmp_path, tmp_path / "log").stopped
