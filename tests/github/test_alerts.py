"""Issues for regressions, against the stand-in."""

import re

import pytest
from github_stand_in import REPOSITORY, TOKEN, serving
from stored import BENCHMARK, FAMILY, record, save

from torchrl_asv.github import alerts
from torchrl_asv.history import removal
from torchrl_asv.history.analysis import analyse
from torchrl_asv.history.cells import Check
from torchrl_asv.history.store import Store
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.stats.rule import Verdict
from torchrl_asv.support.errors import Error


@pytest.fixture
def github():
    with serving() as served:
        yield served


@pytest.fixture
def add(project, checkout, github, monkeypatch):
    """Stores a commit for each row of values, and sends the alerts."""
    monkeypatch.chdir(project.path)
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setenv("TORCHRL_ASV_ALERTS", REPOSITORY)
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/site")

    def added(*rows, check="slower", benchmark=BENCHMARK):
        records = []
        for values in rows:
            checkout.git("commit", "--allow-empty", "-m", "Ask @someone (#7)")
            records.append(each := record(checkout.git("rev-parse", "HEAD"), values))
            for cell in each.rows[FAMILY].cells.values():
                cell.checks = (Check(Verdict(check)),) if check else ()
        store, ours = save(project.path, *records, benchmark=benchmark), Project(config.load())
        variables = {"GITHUB_TOKEN": TOKEN, "GITHUB_API_URL": github.url}
        found, settings = analyse(ours, store), ours.settings
        to = alerts.Destination(settings.alerts, settings.site_url, "https://example.invalid/rl")
        alerts.send(found.regressions, found.history, to, variables)

    return added


def test_one_issue_is_opened_updated_and_closed(add, github):
    for _ in range(230):
        github.add_issue("Another", "Text", "user")
    github.faults.append((429, {"Retry-After": "0"}, {"message": "Slow down"}))
    add([1, 1], [1, 1], [2, 3])
    add([2, 3])
    (issue,) = github.issues[230:]
    for part in (
        "/pull/7",
        "https://owner.github.io/site/asv/#case?name=",
        "asv continuous",
        "3.000x",
    ):
        assert part in issue["body"]
    assert "@" not in issue["title"] + re.sub("`.*?`", "", issue["body"])
    add([1, 3], [1, 3])
    assert issue["state"] == "open" and "recovered at" in issue["body"]
    add([1, 1], [1, 1])
    assert issue["state"] == "closed" and len(github.issues) == 231
    issue["state"] = "open"
    add([1, 1])
    assert issue["state"] == "open"


def test_an_issue_that_a_person_closed_stays_as_it_is(add, github):
    add([1], [1], [2])
    github.issues[0]["state"] = "closed"
    before = [dict(issue) for issue in github.issues]
    add([2.01], [2.02])
    assert github.issues == before


def test_a_failure_half_way_makes_no_issue_twice(add, github):
    github.lose_reply_after = 1
    with pytest.raises(Error, match="next run sends the rest"):
        add([1], [1], [2], [2], [3], [3], [5])
    assert len(github.issues) == 2
    add()
    assert len({issue["title"] for issue in github.issues}) == len(github.issues) == 3


def test_only_a_confirmed_step_is_told_and_a_stranger_cannot_silence_it(add, github):
    add([1], [1], [2], [2], check="")
    assert not github.issues
    add([3])
    github.issues[0]["user"] = {"login": "stranger", "type": "User"}
    add()
    assert len(github.issues) == 2


@pytest.mark.parametrize("reason", ["pruned", "restarted"])
def test_an_issue_is_closed_when_its_regression_leaves_the_list(add, github, project, reason):
    add([1], [1], [2], [2])
    github.faults, github.faulty_method = [(502, {}, {"message": "Bad gateway"})], "PATCH"
    if reason == "pruned":
        removal.Removal(Store(project.path / ".asv/results"), lambda *_: True).commit("all")
    add(benchmark=BENCHMARK | {"version": "2" if reason == "restarted" else "1"})
    (issue,) = github.issues
    assert issue["state"] == "closed" and issue["body"].endswith(f"{reason}.**")
    issue["state"] = "open"
    add()
    assert issue["state"] == "open"
