"""What earlier releases offered and stored still works. tests/data has their output."""

import json
import shutil

import pytest
from fakes import ROOT, Checkout

from torchrl_asv.history.store import Store
from torchrl_asv.suite.discovery import discover

RELEASED = ROOT / "tests/data/69b9e8d"
WORK = "VALUE = {0}\ndef value(): return {0}\n"
CALL = "basic.Work.time_call"


def released(name):
    return json.loads((RELEASED / name).read_text())


def fields(value, path=""):
    """Each field's path, with the JSON type of what it holds."""
    if isinstance(value, dict):
        return {f for key, item in value.items() for f in fields(item, f"{path}.{key}")} | {
            (path, dict)
        }
    if isinstance(value, list):
        return {found for item in value for found in fields(item, f"{path}[]")} | {(path, list)}
    return {(path, float if type(value) is int else type(value))}


def verdicts(report):
    return {case["name"]: case["verdict"] for case in report.get("cases", [])}


@pytest.fixture
def checkout(tmp_path):
    """The commits that the released files are about."""
    return Checkout(tmp_path / "my rl")


@pytest.fixture
def commits(project, checkout):
    project.suite(basic=(RELEASED / "suite.py.txt").read_text())
    return [checkout.commit({"torchrl/work.py": WORK.format(value)}) for value in (1, 1.5)]


def test_every_case_keeps_its_name_set_ids_and_work_version():
    cases = {case.name: case for case in discover(ROOT / "benchmarks").cases}
    for row in map(json.loads, (RELEASED / "cases.jsonl").read_text().splitlines()):
        case = cases[row["name"]]
        assert (case.set, case.benchmark["version"]) == (row["set"], row["version"]), case.name
        assert set(row["upstream_ids"]) <= set(case.upstream_ids)


@pytest.mark.parametrize(
    ("name", "command", "variables"),
    [
        ("reports/continuous.json", "continuous HEAD~2 HEAD~1", {}),
        ("shards/shard-1.json", "continuous HEAD~2 HEAD~1", {"TORCHRL_ASV_SHARD": "1/2"}),
        ("reports/identical.json", "continuous HEAD~1 HEAD", {}),
        ("reports/error.json", "continuous main main", {}),
        ("reports/find.json", "find HEAD~2..HEAD~1 changing", {}),
        ("reports/find-error.json", "find main..main changing", {}),
    ],
)
def test_reports_keep_their_fields_verdicts_and_status(
    project, checkout, commits, name, command, variables
):
    checkout.commit({"README.md": "More."})
    old = released(name)
    project.asv(*command.split(), status=old["exit_status"], **variables)
    new = project.report()
    assert fields(old) <= fields(new)
    assert (new["format"], new["exit_status"], verdicts(new)) == (
        1,
        old["exit_status"],
        verdicts(old),
    )


def with_fields_of(old, new):
    """`new` without the fields that have been added since, at any depth."""
    if isinstance(old, dict):
        return {key: with_fields_of(old[key], new[key]) for key in old}
    if isinstance(old, list):
        return [with_fields_of(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_released_shards_merge_to_the_released_report(project):
    project.run("torchrl-asv", "merge", RELEASED / "shards", status=1)
    old, new = released("reports/merge.json"), project.report()
    assert with_fields_of(old, new) == old


def test_released_results_open_whole_publish_and_extend(project, checkout, commits):
    store = Store(shutil.copytree(RELEASED / "results", project.path / ".asv/results"))
    before = {path: path.read_text() for path, _ in store.records()}
    assert len(before) == 2
    for path, record in store.records():
        assert json.dumps(record.dump(), sort_keys=True) == json.dumps(
            json.loads(before[path]), sort_keys=True
        )
    third = checkout.commit({"torchrl/work.py": WORK.format(3)})
    assert "on 1 commit" in project.asv("run", "NEW", "-m", "box", status=2)
    assert project.results(third)[CALL][:2] == pytest.approx([0.003, 0.001])
    note = project.stored(third)["torchrl_asv"]["cases"][f"{CALL}('changing')"]
    assert note["reference"][0] == commits[0]
    assert fields(project.stored(commits[1])["torchrl_asv"]) <= fields(
        project.stored(third)["torchrl_asv"]
    )
    assert {path: path.read_text() for path in before} == before
    project.asv("publish")
    site = project.path / ".asv/html"
    assert all((site / name).exists() for name in (RELEASED / "site.txt").read_text().split())
    (graph,) = site.glob(f"graphs/**/branch-main/**/{CALL}.json")
    assert [values[0] for _, values in json.loads(graph.read_text())] == pytest.approx(
        [0.001, 0.0015, 0.003]
    )


def test_scheduled_results_open_whole_and_keep_their_regressions(project, checkout, commits):
    scheduled = ROOT / "tests/data/f0c6cf2"
    checkout.commit({"torchrl/work.py": WORK.format("(")})
    store = Store(shutil.copytree(scheduled / "results", project.path / ".asv/results"))
    assert len(store.files()) == 3
    for path, record in store.records():
        written = record.dump()
        for note in written["torchrl_asv"]["cases"].values():
            checks = list(note.pop("checks", []))
            assert checks == ([{"verdict": note["check"], "since": None}] if checks else [])
        stored = json.loads(path.read_text())
        assert json.dumps(written, sort_keys=True) == json.dumps(stored, sort_keys=True)
    old = json.loads((scheduled / "regressions.json").read_text())
    assert project.json("regressions", status=1)["regressions"] == old["regressions"]
