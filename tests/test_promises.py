"""What earlier releases offered and stored still works. tests/data has their output."""

import json
import shutil
from types import NoneType

import pytest
from fakes import ROOT, Checkout

from torchrl_asv.git.command import git
from torchrl_asv.history.store import Store
from torchrl_asv.suite.discovery import discover

RELEASED = ROOT / "tests/data/69b9e8d"
WORK = "VALUE = {0}\ndef value(): return {0}\n"
CALL = "basic.Work.time_call"
WITH_MEASURES = ROOT / "tests/data/1149bb6"
LITTERING = """
def steady(): return 1
def value(): return {}
def litter(): {}
def unused(): return {}
"""
# The first is the base, the second is slower, and the third leaves garbage.
LITTERING_EDITS = [(1, "pass", 1), (1.5, "pass", 1), (1.5, "c = [bytes(10**5)]; c.append(c)", 2)]
WORDING = ("summary", "reason", "notes", "causes", "lack")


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
    """`new` without the fields that have been added since, and in the old wording."""
    if isinstance(old, dict):
        found = {key: new[key] for key in old}
        return {k: old[k] if k in WORDING else with_fields_of(old[k], v) for k, v in found.items()}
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


@pytest.fixture
def littering(project, checkout):
    """The commits that the files of 1149bb6 are about, with the default set."""
    project.suite(basic=(WITH_MEASURES / "suite.py.txt").read_text())
    del project.variables["TORCHRL_ASV_SET"]
    sources = (LITTERING.format(*edit) for edit in LITTERING_EDITS)
    return [checkout.commit({"torchrl/work.py": source}) for source in sources]


def of_1149bb6(name):
    return json.loads((WITH_MEASURES / name).read_text())


def promised(value):
    """A report without what the machine's real clock decides."""
    if isinstance(value, list):
        return [promised(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: promised(item) for key, item in value.items()}
    if "measures" in kept:
        kept["measures"] = {k: v for k, v in kept["measures"].items() if v["verdict"] == "slower"}
    if kept.get("why"):
        kept["why"]["functions"] = []
    return kept


def assert_kept(old, new):
    """Every field is there, with its type unless that was null, and every answer is the same."""
    assert {path for path, _ in fields(promised(old))} <= {path for path, _ in fields(new)}
    assert {each for each in fields(promised(old)) if each[1] is not NoneType} <= fields(new)
    for key in old.keys() & {"format", "exit_status", "changed", "unreached", "over"}:
        assert new[key] == old[key], key
    assert answers(new) == answers(old)


def answers(report):
    """Of each case: its verdict, the functions that brought it in, and its garbage's verdict."""
    return {
        row["name"]: (
            row.get("verdict"),
            row["because"],
            row.get("measures", {}).get("garbage", {}).get("verdict") == "slower",
        )
        for row in report.get("cases") or report["rows"]
    }


def test_every_case_keeps_its_name_set_version_and_recipe():
    cases = {case.name: case for case in discover(ROOT / "benchmarks").cases}
    for row in map(json.loads, (WITH_MEASURES / "cases.jsonl").read_text().splitlines()):
        for set_name, recipes in row["sets"].items():
            for parameters, recipe in recipes.items():
                case = cases[row["benchmark"] + parameters]
                found = case.set, case.benchmark["version"], case.recipe
                assert found == (set_name, row["version"], recipe), case.name


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("reports/continuous.json", {}),
        ("shards/shard-1.json", {"TORCHRL_ASV_SHARD": "1/2"}),
        ("shards/shard-2.json", {"TORCHRL_ASV_SHARD": "2/2"}),
    ],
)
def test_default_set_reports_keep_their_fields_and_answers(project, littering, name, variables):
    old = of_1149bb6(name)
    project.asv("continuous", "HEAD~2", "HEAD", status=old["exit_status"], **variables)
    new = project.report()
    for report in (old, new) if variables else ():  # only the merge knows all that are unaffected
        report["cases"] = [row for row in report["cases"] if not row["unaffected"]]
    assert_kept(old, new)


@pytest.mark.parametrize("command", ["versus HEAD -b Work --over kind", "affected HEAD~2 HEAD"])
def test_versus_and_affected_keep_their_fields_and_answers(project, littering, command):
    words = command.split()
    assert_kept(of_1149bb6(f"reports/{words[0]}.json"), project.json(*words))


def test_shards_with_measures_merge_to_the_released_report(project):
    project.run("torchrl-asv", "merge", WITH_MEASURES / "shards", status=1)
    old = of_1149bb6("reports/merge.json")
    assert with_fields_of(old, project.report()) == old


def test_checks_and_measures_open_whole_and_keep_their_regressions(project, littering, tmp_path):
    shutil.copytree(WITH_MEASURES / "results", project.path / ".asv/results")
    git(tmp_path, "init", "--bare", "remote")
    project.run("torchrl-asv", "results", "push", tmp_path / "remote")
    shutil.rmtree(project.path / ".asv/results")
    project.run("torchrl-asv", "results", "pull", tmp_path / "remote")
    records = list(Store(project.path / ".asv/results").records())
    assert {record.commit for _, record in records} == set(littering)
    for path, record in records:
        assert json.loads(record.encode()) == of_1149bb6(f"results/box/{path.name}")
    old, new = of_1149bb6("reports/regressions.json"), project.json("regressions", status=1)
    assert [(each.get("measure"), each["confirmed"]) for each in old["regressions"]] == [
        ("garbage", True),
        (None, True),
    ]
    assert with_fields_of(old, new) == old
