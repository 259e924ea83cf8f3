"""Dividing a comparison among machines, and merging what they report."""

import json
import os
import random
import subprocess

import pytest
from fakes import BIN, ROOT
from reports import HEAD, of_error, of_identical, report, row, saved, side

from torchrl_asv.project.settings import Settings
from torchrl_asv.report.merge import merge
from torchrl_asv.selection import shards
from torchrl_asv.suite.cases import Case
from torchrl_asv.suite.discovery import discover
from torchrl_asv.support.errors import Error

CLOCKED = """
import torchrl
class Work:
    params = [list(range({cases}))]
    now = 0.0
    def timer(self): return self.now
    def time_call(self, n): self.now += 0.001 * (1 if n else torchrl.VALUE)
"""
PLAN = [{f"case{n}": [] for n in range(20)}, {"last": ["test_last"]}]
PATH = f"{BIN}{os.pathsep}{os.environ['PATH']}"


def parts(tmp_path, first="same", **changes):
    rows = [row(name, first if name == "case0" else "same") for name in PLAN[0]]
    return [
        saved(tmp_path / "1.json", report(*rows, shard={"number": 1, "plan": PLAN})),
        saved(
            tmp_path / "2.json",
            report(row("last"), shard={"number": 2, "plan": PLAN}) | changes,
        ),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_every_case_is_in_one_shard_and_no_case_could_move_to_advantage(seed):
    generator = random.Random(seed)
    cases = [Case(f"case{n}", "m", {}, 0, "") for n in range(generator.randint(1, 60))]
    recorded = {case.name: generator.lognormvariate(0, 1.5) for case in cases}
    divided = shards.divide(cases, recorded, generator.randint(1, 8))
    assert sorted((case for part in divided for case in part), key=cases.index) == cases
    loads = [[recorded[case.name] for case in part] for part in divided]
    longest = max(loads, key=sum)
    assert sum(longest) - min(longest) <= min(map(sum, loads)) + 1e-9
    again = shards.divide(generator.sample(cases, len(cases)), recorded, len(divided))
    assert list(map(set, again)) == list(map(set, divided))


def test_cases_without_a_duration_are_spread_evenly():
    cases = [Case(f"case{n}", "m", {}, 0, "") for n in range(8)]
    for recorded in ({}, {"case0": 0}, {"case0": 5}):
        assert [len(part) for part in shards.divide(cases, recorded, 4)] == [2] * 4


def test_the_recorded_durations_are_of_cases_of_the_suite():
    suite = discover(ROOT / "benchmarks")
    assert set() < shards.durations(suite).keys() <= {case.name for case in suite.cases}


@pytest.mark.parametrize("text", ["0/4", "5/4", "2", "1/0", "1/257", "a/b", "1/2/3"])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(Error, match="Set it to 1/4"):
        Settings.read({"TORCHRL_ASV_SHARD": text})


def test_a_missing_shard_is_no_answer_however_small_but_hides_no_slowdown(tmp_path):
    assert merge(parts(tmp_path)).exit_status == 0
    merged = merge(parts(tmp_path)[:1])
    assert merged.exit_status == 2 and "(1 of 2 shards missing)" in merged.summary
    unrun = merged.cases[-1]
    assert (unrun.upstream_ids, unrun.reason) == (["test_last"], "shard 2 of 2 is missing")
    assert merge(parts(tmp_path, "slower")[:1]).exit_status == 1


def test_a_failed_damaged_or_interrupted_shard_is_no_answer(tmp_path):
    assert merge(parts(tmp_path, interrupted=True)).exit_status == 2
    for text, note in ((json.dumps(of_error("Disk full")), "Disk full"), ("{", "no report")):
        (tmp_path / "2.json").write_text(text)
        merged = merge([tmp_path])
        assert merged.exit_status == 2 and note in merged.notes[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"head": side("c" * 40)}, "differ in their commits"),
        ({"head": side(HEAD) | {"tensordict": "0.1"}}, "differ in their tensordict"),
        ({"floor": 1.2}, "differ in their floor"),
        ({"shard": {"number": 2, "plan": PLAN[::-1]}}, "differ in their division"),
        ({"shard": {"number": 1, "plan": PLAN}}, "second report of shard 1"),
        ({"shard": {"number": 3, "plan": PLAN}}, "does not hold the cases"),
        ({"cases": []}, "does not hold the cases"),
    ],
)
def test_reports_of_different_runs_do_not_merge(tmp_path, changes, message):
    with pytest.raises(Error, match=message):
        merge(parts(tmp_path, **changes))


def test_identical_builds_merge_and_a_whole_run_does_not(tmp_path):
    saved(tmp_path / "1.json", of_identical())
    assert merge([tmp_path]).exit_status == 0
    with pytest.raises(Error, match="not a shard's report"):
        merge([saved(tmp_path / "1.json", report(row("case")))])


def test_the_scripts_give_the_verdict_of_one_run_against_the_merge_base(project, checkout):
    project.suite(basic=CLOCKED.format(cases=2))
    checkout.git("switch", "-c", "feature")
    head = checkout.commit({"torchrl/work.py": "VALUE = 1.2"})
    checkout.git("switch", "main")
    base = checkout.commit({"torchrl/work.py": "VALUE = 3"})
    summary = project.path / "summary"
    verdict = [ROOT / "ci/summarized.sh", "torchrl-asv", "merge", "my shards"]
    variables = {"PATH": PATH, "GITHUB_STEP_SUMMARY": summary}
    assert "is missing" in project.run(*verdict, status=2, **variables)
    for number in (1, 2, 3):  # the last one has no case
        project.run(ROOT / "ci/shard.sh", f"{number}/3", base, head, "my shards", PATH=PATH)
    assert "`basic.Work.time_call(0)` is 1.20x slower" in project.run(
        *verdict, status=1, **variables
    )
    assert "| 1.20x slower |" in summary.read_text()
    assert [shard["cases"] for shard in project.report()["shards"]] == [1, 1, 0]
    project.run("torchrl-asv", "durations", ".asv/reports/latest.json")
    assert len(json.loads((project.path / "benchmarks/durations.json").read_text())) == 2


def test_a_shard_judges_at_the_error_rate_of_the_whole_run(project, checkout):
    project.suite(basic=CLOCKED.format(cases=200))
    checkout.commit({"torchrl/work.py": "VALUE = 1.036"})
    compare = ["continuous", "HEAD", "-a", "rounds=4"]
    project.asv(*compare, "-b", "time_call(0)", status=1)
    assert "shard 1 of 200 only" in project.asv(*compare, TORCHRL_ASV_SHARD="1/200", status=2)
    assert [(r["name"], r["verdict"]) for r in project.report()["cases"]] == [
        ("basic.Work.time_call(0)", "undecided")
    ]


def test_other_commands_refuse_a_shard(project):
    assert "does not apply to `asv run`" in project.refused("run", TORCHRL_ASV_SHARD="1/2")
    variables = {"TORCHRL_ASV_SHARD": "1/2", "TORCHRL_ASV_STOCK": 1}
    assert "stock `asv continuous`" in project.refused("continuous", "HEAD", **variables)


def test_an_old_report_never_passes_for_that_of_a_command_that_left_none(project):
    project.run("torchrl-asv", "merge", "nothing", status=2)
    (project.path / "asv.conf.json").write_text("{")
    assert "left no report" in project.run(ROOT / "ci/summarized.sh", "/bin/true", status=2)
    shard = [ROOT / "ci/shard.sh", "1/1", "a", "b", "shards"]
    assert "left no report" in project.run(*shard, "--no-such-flag", status=2, PATH=PATH)
    project.run(*shard, PATH=PATH)
    assert "asv.conf.json" in project.report()["error"]


def test_the_matrix_lists_each_shard():
    def plan(text):
        return subprocess.run([ROOT / "ci/plan-shards.sh", text], capture_output=True, text=True)

    assert plan("3").stdout.startswith("shards=[1,2,3]\n")
    assert {plan(text).returncode for text in ("0", "257", "2.5", "")} == {2}


def test_a_case_that_one_shard_chose_and_its_own_shard_did_not_is_no_answer(tmp_path):
    plans = [[PLAN[0], PLAN[1] | {"lost": []}], PLAN]
    for number, plan in enumerate(plans, 1):
        rows = [row(name, runs=["f"]) for name in plan[number - 1]]
        shard = {"number": number, "plan": plan}
        saved(tmp_path / f"{number}.json", report(*rows, shard=shard, changed=["f"]))
    merged = merge([tmp_path])
    assert (merged.exit_status, merged.unmeasured) == (2, ["lost"])
    assert merged.cases[-1].reason == "shard 1 chose it for shard 2, which did not measure it"


@pytest.mark.parametrize("by_statement", [True, False])
def test_what_another_shard_measured_is_not_untested(tmp_path, by_statement):
    def statements(*measured):
        lines = {"file": "a.py", "first": 1, "last": 1}
        found = [lines | {"function": name, "measured": name in measured} for name in "fg"]
        return found if by_statement else None

    plan = [{"a": []}, {"b": []}]
    untested = [{"function": name, "reason": "none does"} for name in "fg"]
    first = {"untested": untested, "without_test": ["f", "g"], "tests": ["pytest:t@g"]}
    first |= {"shard": {"number": 1, "plan": plan}, "statements": statements()}
    second = {"shard": {"number": 2, "plan": plan}, "statements": statements("f")}
    paths = [
        saved(tmp_path / "2.json", report(row("b", runs=["f"]), changed=["f", "g"], **second)),
        saved(tmp_path / "1.json", report(row("a"), changed=["f", "g"], **first)),
    ]
    merged = merge(paths)
    assert [each.function for each in merged.untested] == merged.without_test == ["g"]
    assert merged.tests == ["pytest:t@g"]
