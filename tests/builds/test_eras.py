"""Which torch measures an old commit. No test here installs one."""

import json
import re

import pytest

from torchrl_asv.builds import eras
from torchrl_asv.git.repository import Commit, Repository
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project import eras as choice
from torchrl_asv.project.project import Project

HISTORY = {
    "ancient": ("0.1.1", "2023-05-06"),
    "november": ("0.2.1", "2023-11-10"),
    "december": ("0.2.1", "2023-12-22"),
    "april": ("0.4.0", "2024-04-23"),
    "july": ("0.5.0", "2024-07-29"),
    "october": ("0.5.0", "2024-10-08"),
    "february": ("0.7.0", "2025-02-04"),
    "today": ("0.14.0", "2026-08-15"),
}
OLDER, NEWER, TODAYS = (era.pins["torch"] for era in eras.ERAS)


@pytest.fixture
def commits(checkout):
    for name, (version, day) in HISTORY.items():
        checkout.commit({"version.txt": version, "torchrl/work.py": f"VALUE = {name!r}"}, day)
        checkout.git("tag", name)
    return {name: Repository(checkout.path).commit(name) for name in HISTORY}


@pytest.fixture
def environment(project, monkeypatch):
    monkeypatch.chdir(project.path)
    monkeypatch.delenv("TORCHRL_REPO", raising=False)
    return one_environment(Project(config.load()))


def test_each_commit_has_its_eras_series_and_todays_go_on(commits, environment, capsys):
    groups = choice.grouped(environment, list(commits.values()))
    assert [(found.requirements["torch"], len(own)) for found, own in groups] == [
        (OLDER, 2),
        (NEWER, 1),
        (TODAYS, 3),
    ]
    assert groups[-1][0] is environment and environment.name.endswith("torch2.13.0-886bc9")
    assert len({found.runtime.folder for found, _ in groups}) == 3
    assert capsys.readouterr().out.count("too old: 2 commits") == 1
    newest_first = list(commits.values())[::-1]
    assert choice.within_era(environment, newest_first) == newest_first[:3]


@pytest.mark.parametrize(
    ("base", "head", "torch"),
    [
        ("december", "april", OLDER),
        ("april", "july", NEWER),
        ("december", "july", NEWER),
        ("july", "february", NEWER),
        ("february", "july", NEWER),
        ("october", "today", TODAYS),
    ],
)
def test_both_sides_share_one_torch(commits, environment, base, head, torch):
    found = choice.for_both(environment, commits[base], commits[head], str.__add__)
    assert found.requirements["torch"] == torch


def test_a_new_commit_on_an_old_base_is_old_and_a_fork_with_a_low_version_is_not(checkout, commits):
    checkout.git("switch", "--detach", "july")
    repository = Repository(checkout.path)
    branch = Commit(repository, checkout.commit({"README.md": "Today"}, "2026-09-01"))
    fork = Commit(repository, checkout.commit({"version.txt": "0.0.1"}, "2026-09-01"))
    assert (eras.of(branch), eras.of(fork)) == (eras.ERAS[1], eras.TODAY)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (("continuous", "july", "today", "-b", "value"), "asv continuous {} {} -b value"),
        (("find", "july..today", "value"), "asv find {}..{} value"),
    ],
)
def test_a_range_that_no_torch_runs_gives_its_two_parts(project, commits, command, advice):
    output = project.refused(*command)
    july, divider, today = (commits[name].revision for name in ("july", "october", "today"))
    assert f"{advice.format(july, divider)}\n  {advice.format(divider, today)}" in output
    assert "Installing" not in output and not project.report().get("culprits")


def test_an_older_commit_gets_one_message_unless_a_torch_is_named(project, commits):
    for command in (
        ("continuous", "november"),
        ("run", "november^!"),
        ("profile", "val", "ancient"),
    ):
        output = project.refused(*command)
        assert output.count("no environment for commits before 2023-12-01") == 1
        assert "tensordict" not in output and "Installing" not in output
    path = project.path / config.NAME
    path.write_text(json.dumps(json.loads(path.read_text()) | {"matrix": {"torch": [TODAYS]}}))
    project.asv("continuous", "november", TORCHRL_ASV_TENSORDICT="0.7.0", status=2)
    assert project.report()["cases"][0]["verdict"] == "failed"


def test_the_download_is_announced_before_it_starts(project, commits):
    """The stand-in's index has no torch."""
    (project.path / ".asv/env").unlink()
    output = project.refused("continuous", "december", "april")
    assert re.search(rf"environment of its time.*GB.*Installing torch {OLDER}", output, re.DOTALL)
