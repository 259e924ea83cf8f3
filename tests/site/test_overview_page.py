"""The overview, and one history across a change of torch, in Chromium."""

import json
import re
import shlex
import shutil
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
from browser import chromium, serving, visiting
from fakes import Checkout, Project, write
from playwright.sync_api import expect
from stored import record, save

from torchrl_asv.suite.discovery import discover

pytestmark = pytest.mark.xdist_group("overview")

COMMITS, NEW_TORCH_AT, TORCH_COSTS = 12, 8, 3
TAGS = {"v1": 0, "v2": 6, "v3": 11}
AREAS = {"losses": ["dqn", "sac"], "replay buffers": ["draw"], "modules": ["mlp"], "envs": ["gym"]}
SERIES = {
    "dqn": lambda n: (1.21 if n >= 3 else 1) * (1.44 if n >= 10 else 1),
    "sac": lambda n: 1,
    # It is slower for a while, and gets its old speed back beyond the border.
    "draw": lambda n: 2 if 4 <= n < 10 else 1,
    # It has no value at the first commit, so its gain is none against that.
    "mlp": lambda n: 0.5 if n >= 2 else n,
}
DQN = "work.time_dqn"
MINUS = "\N{MINUS SIGN}"


def suite_with_areas(project, areas, kind="time", body="pass"):
    names = [name for cases in areas.values() for name in cases]
    text = "".join(f"def {kind}_{name}(): {body}\n" for name in names)
    project.suite(work=f"import torchrl\n{text}" if "torchrl" in body else text)
    table = {area: [f"work.{kind}_{name}" for name in cases] for area, cases in areas.items()}
    write(project.path, {"benchmarks/areas.json": json.dumps(table)})


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def site(tmp_path_factory, real_state, browser):
    """Published before the change of torch, and then again. With an address shared in between."""
    folder = tmp_path_factory.mktemp("overview")
    checkout = Checkout(folder / "rl")
    commits = [
        checkout.commit({"README.md": str(n)}, f"2025-{n + 1:02}-05") for n in range(COMMITS)
    ]
    for tag, n in TAGS.items():
        checkout.git("tag", tag, commits[n])
    project = Project(folder / "project", {"HOME": str(folder)}, {"npm": real_state["npm"]})
    project.configure(checkout.path)
    suite_with_areas(project, AREAS)
    suite = discover(project.path / "benchmarks")
    series = {c: SERIES[name] for c in suite.cases if (name := c.name.split("_")[1]) in SERIES}

    def publish(numbers, torch, cost):
        values = ({case: cost * at(n) for case, at in series.items() if at(n)} for n in numbers)
        records = (record(commits[n], v, torch=torch) for n, v in zip(numbers, values, strict=True))
        save(project.path, *records, others=suite.benchmarks)
        project.asv("publish")

    publish(range(NEW_TORCH_AT), "2.13.0", 1)
    with serving(project.path / ".asv/html") as url:
        with visiting(browser, f"{url}#compare") as page:
            expect(page.locator(".row")).to_have_count(4)
            shared = page.url
        publish(range(NEW_TORCH_AT, COMMITS), "2.14.0", TORCH_COSTS)
        yield url, shared, commits, project


def test_the_site_opens_on_an_answer_that_leaves_out_torchs_change(browser, site):
    url, _, _, _ = site
    with visiting(browser, url) as page:
        expect(page.locator(".answer")).to_have_text(
            "Against v2, TorchRL v3 is faster in 1 of 3 areas and slower in losses;"
            " against v1, faster in none of 2 areas and slower in losses."
        )
        main, cards = page.locator("main"), page.locator(".area")
        expect(main).to_contain_text(
            "4 cases at 12 commits, from 2025-01-05 to 2025-12-05, on the machine box"
        )
        expect(main).to_contain_text("the change to torch 2.14.0")
        expect(main).to_contain_text("2 open regressions, with 4 of the suite's 5 cases measured")
        expect(cards.nth(0).locator("strong")).to_have_text(["20% more time", "32% more time"])
        expect(cards.nth(1)).to_contain_text(
            re.compile("50% less time than v2.*No clear change since v1")
        )
        expect(cards.nth(3)).to_contain_text(re.compile("Not measured.*0 of 1 case"))
        expect(cards.first.locator("circle")).to_have_text(
            ["v1: +0.0%", "v2: +10.0%", "v3: +32.0%"]
        )
        expect(cards.first.locator(".border")).to_have_text("torch 2.14.0")
        losses = page.request.get(f"{url}entry/overview-0.json").json()["areas"][0]
        assert (losses["area"], losses["cases"]) == ("losses", 2)
        assert losses["low"] < losses["ratio"] == pytest.approx(1.32) and losses["high"] > 1.32
        cards.first.get_by_role("link", name="32% more time").click()
        expect(page.locator(".size")).to_have_text(["+74.2%", "+0.0%"])
        page.go_back()
        cards.first.get_by_role("link", name="steps").click()
        expect(page.locator(".size")).to_have_text(["+44.0%", "+21.0%"])
        page.go_back()
        page.get_by_role("link", name="1 still slow").click()
        expect(page.locator("a.name")).to_have_text([DQN, DQN])
        page.go_back()
        cards.first.get_by_role("link", name="2 cases").click()
        expect(page.locator("a.name")).to_have_text([DQN, "work.time_sac"])


def test_compare_reaches_across_the_border(browser, site):
    url, _, commits, _ = site
    with visiting(browser, f"{url}#compare") as page:
        expect(page.locator(".size")).to_have_text(["+44.0%", f"{MINUS}50.0%", "+0.0%", "+0.0%"])
        expect(page.get_by_role("status")).to_contain_text("1 slower, 1 faster")
        expect(page.locator("main")).to_contain_text("torch 2.13.0 → torch 2.14.0")
        page.goto(f"{url}#compare?base=v3&head=v1&q=dqn")
        expect(page.locator(".size.better")).to_have_text([f"{MINUS}42.6%"])
        page.goto(f"{url}#compare?base={commits[NEW_TORCH_AT - 1]}&head={commits[NEW_TORCH_AT]}")
        expect(page.locator(".size")).to_have_text(["no ratio"] * 4)
        page.goto(f"{url}#changes?q=v1")
        page.get_by_role("link", name="Compare it").click()
        expect(page.get_by_label("From")).to_have_value("v1")
        expect(page.get_by_label("To", exact=True)).to_have_value("v2")


def test_a_case_and_asvs_list_reach_across_the_border(browser, site):
    url, _, commits, project = site
    with visiting(browser, f"{url}#cases") as page:
        page.get_by_role("link", name=DQN).click()
        expect(page.locator("tbody tr")).to_have_count(COMMITS)
        expect(page.locator(".size.worse")).to_have_text(["+44.0%", "+21.0%"])
        expect(page.locator("main")).to_contain_text("torch 2.13.0 → torch 2.14.0")
        page.goto(f"{url}#slow?state=recovered")
        expect(page.locator(".row")).to_contain_text([f"recovered at {commits[10][:8]}"])
        page.goto(f"{url}charts.html#/summarylist")
        change = page.get_by_role("row").filter(has_text="time_mlp").locator(".change")
        expect(change).to_have_text(re.compile(f"^{MINUS}50.0%.*with torch 2.13.0"))
        change.get_by_role("link").click()
        expect(page.locator("article.chosen .size")).to_have_text(f"{MINUS}50.0%")
    found = project.json("regressions", status=1)["regressions"]
    assert [(each["ratio"], each["state"]) for each in found] == [
        (pytest.approx(1.44), "open"),
        (pytest.approx(1.21), "open"),
        (2, "recovered"),
    ]


def test_a_shared_address_outlives_a_second_publication(browser, site):
    url, shared, _, _ = site
    line = "box · main · torch 2.13.0"
    assert urlencode({"line": line}) in shared
    with visiting(browser, shared) as page:
        sizes = ["+100.0%", "+21.0%", "+0.0%", "no ratio"]
        expect(page.locator(".size")).to_have_text(sizes)
        expect(page.get_by_label("Results of")).to_have_value(line)
        page.goto(f"{url}#compare?base=v1&head=v2")
        page.reload()
        expect(page.locator(".size")).to_have_text(sizes)


def test_the_offered_command_fills_the_overview(browser, project, checkout):
    shutil.rmtree(project.path / "benchmarks")
    suite_with_areas(project, {"losses": ["value"]}, "track", "return torchrl.VALUE")
    checkout.commit({"torchrl/work.py": "VALUE = 0.5"})
    project.asv("run", "-m", "my box")
    project.asv("publish")
    with serving(project.path / ".asv/html") as url, visiting(browser, url) as page:
        page.get_by_role("button", name="Copy").click()
        variable, *words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
        feed = ElementTree.fromstring(page.request.get(f"{url}regressions.xml").text())
        assert not feed.findall("{*}entry")
        assert feed.find("{*}updated").text.startswith("2025-02-03")
        project.run(*words, **dict([variable.split("=")]))
        project.asv("publish")
        page.reload()
        expect(page.locator(".answer")).to_contain_text("faster in 1 of 1 area and slower in none")
