"""The suite's names, sets and upstream ids, and how `-b` finds them."""

import csv
import json
from collections import Counter

import pytest
from fakes import ROOT, write

from torchrl_asv import cli
from torchrl_asv.report import catalogue
from torchrl_asv.selection import footprints
from torchrl_asv.suite.discovery import discover
from torchrl_asv.suite.patterns import select
from torchrl_asv.support.errors import Error


@pytest.fixture(scope="module")
def suite():
    return discover(ROOT / "benchmarks")


def names(suite, *patterns, set_name="core", device="cpu"):
    return [case.name for case in select(suite, patterns, set_name, device)]


def test_the_families_are_whole(suite):
    tables = sum(bool(case.recipe) for case in suite.cases)
    assert Counter(case.module.split(".")[1] for case in suite.cases if not case.recipe) == {
        "collectors": 6,
        "envs": 4 + 32,
        "values": 12,
        "losses": 66,
        "replay_buffers": 35,
        "extended": 212,
    }
    sizes = {"core": 108, "compiled": 47, "extended": 212, "extended-eager": 171, "all": 367}
    sizes |= {name: sizes[name] + tables for name in ("extended", "all")}
    sizes["extended-eager"] += tables - 14  # those of `learners` that compile
    assert {name: len(names(suite, set_name=name)) for name in sizes} == sizes
    assert all(case.compiles for case in suite.cases if "compile" in case.name.lower())
    assert all(case.description for case in suite.cases)


def test_every_upstream_id_is_listed_and_selects_its_case(suite, capsys, monkeypatch):
    with (ROOT / "tests/data/upstream-results.csv").open() as file:
        ids = {row["upstream_id"] for row in csv.DictReader(file)}
    monkeypatch.chdir(ROOT)
    assert cli.main(["list", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    listed = [(known, row["name"]) for row in rows for known in row["upstream_ids"]]
    assert len(listed) == len(dict(listed)) and len(ids) == 166
    assert {known for known, name in listed if not name.startswith("extended.")} == ids
    for known, name in listed:
        assert names(suite, known) == names(suite, name) == [name]


def test_each_id_of_the_newest_release_has_a_case_or_a_reason(suite):
    ids = set((ROOT / "tests/data/upstream-ids-0.15.0.txt").read_text().split())
    ours = {known for case in suite.cases if case.set == "extended" for known in case.upstream_ids}
    assert ours <= ids
    for known in ids.difference(*(case.upstream_ids for case in suite.cases)):
        with pytest.raises(Error, match="has no case here"):
            names(suite, known)
    with pytest.raises(Error, match="Needs downloaded assets"):
        names(suite, "benchmarks/test_envs_benchmark.py::test_libero")


@pytest.mark.parametrize("text", ["[", "[]", '{"why": "test_x"}', '{"why": [1]}'])
def test_a_damaged_list_of_left_out_ids_is_named(tmp_path, text):
    write(tmp_path / "suite", {"__init__.py": "", "left-out.json": text})
    with pytest.raises(Error, match=r"left-out\.json must map"):
        discover(tmp_path / "suite")


@pytest.mark.parametrize(
    ("pattern", "ending"),
    [
        (
            "test_step_mdp_speed[True-False-False-True-False]",
            "('flat', 'keep_other', 'keep_reward', 'keep_done', 'drop_action')",
        ),
        (
            "test_step_mdp_speed[False-False-True-False-True]",
            "('nested', 'drop_other', 'drop_reward', 'keep_done', 'keep_action')",
        ),
        ("benchmarks/test_envs_benchmark.py::test_serial", "time_rollout('serial')"),
        ("test_redq_deprec_speed", "REDQDeprecated.time_loss('eager', 'forward')"),
        ("time_rollout('simple')", "time_rollout('simple')"),
        ("SAC.time_loss(eager,backward)", "SAC.time_loss('eager', 'backward')"),
        ("Estimator.*'gae'", "time_estimate('gae')"),
    ],
)
def test_forms_of_a_pattern(suite, pattern, ending):
    (name,) = names(suite, pattern)
    assert name.endswith(ending)


def test_cuda_takes_only_the_cases_that_use_a_device(suite):
    assert len(names(suite, device="cuda")) == 6 + 4 + 12 + 22
    with pytest.raises(Error, match="None of the chosen cases uses cuda"):
        names(suite, "StepMdp", device="cuda")


def test_a_name_pasted_from_a_table(tmp_path):
    module = "def track_x(n): pass\ntrack_x.params = [1, 2, 22]"
    write(tmp_path / "suite", {"__init__.py": "", "a.py": module})
    assert names(discover(tmp_path / "suite"), "track_x(2)") == ["a.track_x(2)"]


def test_the_catalogue_is_current(suite):
    page = (ROOT / "docs/catalogue.md").read_text()
    assert page == catalogue.as_markdown(suite) + "\n", "Run `make catalogue`."


def test_the_shipped_map_is_current(suite):
    shipped = footprints.read(ROOT / "benchmarks" / footprints.SHIPPED)
    wanted = {case.name: case.version for case in suite.cases if "cpu" in case.devices}
    assert {name: f.version for name, f in shipped.items()} == wanted, "Run `make footprints`."


def test_the_suite_stands_alone():
    assert not [p for p in (ROOT / "benchmarks").rglob("*.py") if "torchrl_asv" in p.read_text()]
