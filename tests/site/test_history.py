"""The site in Chromium, on a history with every kind of event."""

import re
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
from browser import chromium, feed_of, serving, visiting
from fakes import ROOT, Checkout, Project
from playwright.sync_api import expect
from stored import record, save

from torchrl_asv.history.cells import MeasureCheck
from torchrl_asv.project import layout
from torchrl_asv.stats.measures import MEASURES
from torchrl_asv.stats.rule import Verdict
from torchrl_asv.suite.discovery import discover

COMMITS, NEW_TORCH_AT = 60, 56
# Between these, only the second machine measures.
GAP = range(31, 34)
STEP_MDP = "envs.StepMdp.time_step_mdp"
DQN = "losses.DQN.time_loss('eager', 'forward')"
PPO = "losses.PPO.time_loss('eager', 'forward')"
# Its time is steady, and each of its measures steps.
COSTLY = f"{STEP_MDP}('nested', 'drop_other', 'drop_reward', 'drop_done', 'drop_action')"
COSTS = {"seconds": (0.5, 2.5), "bytes": (1e5, 4e6), "count": (0, 20)}
SERIES = {
    DQN: lambda n: 1 + 0.2 * (n >= 10) + 0.3 * (n >= 45),
    "losses.SAC.time_loss('eager', 'backward')": lambda n: 1 + 0.015 * min(max(n - 14, 0), 14),
    "losses.TD3.time_loss('eager', 'forward')": lambda n: 1.4 if n >= 32 else 1,
    "losses.IQL.time_loss('eager', 'forward')": lambda n: 1.08 if n >= 38 else 1,
    "losses.CQL.time_loss('eager', 'forward')": lambda n: 1.5 if 5 <= n < 20 else 1,
    PPO: lambda n: 1 if n < 50 else None,
    "losses.A2C.time_loss('eager', 'forward')": lambda n: None,
    "values.Estimator.time_estimate('td0')": lambda n: 0.5 if n >= 25 else 1,
    COSTLY: lambda n: 1,
}
TRAILER = "\n\nAccepted-Slowdown: losses.IQL up to 10%: it checks its input"


@pytest.fixture(scope="module")
def site(tmp_path_factory, real_state):
    """Of the real suite's cases, with made-up results. One of bytes and one count step too."""
    folder = tmp_path_factory.mktemp("history")
    checkout, commits = Checkout(folder / "rl"), []
    for n in range(COMMITS):
        checkout.git(
            "commit", "--allow-empty", "-m", f"Change {n} (#{100 + n}){TRAILER * (n == 38)}"
        )
        commits.append(checkout.git("rev-parse", "HEAD"))
    for tag, n in (("v1.0", 3), ("v2.0", 25), ("v3.0", 42)):
        checkout.git("tag", tag, commits[n])
    project = Project(folder / "project", {"HOME": str(folder)}, {"npm": real_state["npm"]})
    project.configure(checkout.path, layout.INSTALLED_SUITE)
    suite = discover(ROOT / "benchmarks")
    series = {case: SERIES[case.name] for case in suite.cases if case.name in SERIES}
    for unit, values in (("bytes", (1e6, 3e6)), ("count", (0, 2))):
        case = next(case for case in suite.cases if case.benchmark["unit"] == unit)
        series[case] = lambda n, values=values: values[n >= 40]
    records = [
        record(commit, {c: value(n) for c, value in series.items()}, machine, torch)
        for n, commit in enumerate(commits)
        for machine in ["box"] * (n not in GAP) + ["laptop"] * (n in GAP)
        for torch in ["2.13.0" if n < NEW_TORCH_AT else "2.14.0"]
    ]
    (cell,) = records[48].rows[STEP_MDP].cells.values()
    for name, spec in MEASURES.items():
        values = sorted(COSTS[spec.unit], reverse=spec.higher_is_better)
        cell.add_measure(MeasureCheck(name, commits[47], Verdict.SLOWER, *values))
    save(project.path, *records, others=suite.benchmarks)
    project.asv("publish")
    with serving(project.path / ".asv/html") as url, chromium() as browser:
        yield browser, url, commits


# The tests share one site.
pytestmark = pytest.mark.xdist_group("history")
LINE = "box · main · torch 2.13.0"
CASE_PAGE = f"#case?{urlencode({'name': DQN, 'line': LINE})}"


def over(page, share):
    """A place in the chart, by its share of the width."""
    box = page.locator(".u-over").bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def coloured(page):
    """How many of the chart's pixels have the red of a step."""
    return page.evaluate(
        """() => {
        const canvas = document.querySelector(".chart canvas");
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.filter((red, at) => at % 4 === 0 && red > data[at + 2] + 80).length;
    }"""
    )


def test_every_kind_of_event_is_listed_with_its_command(site):
    browser, url, commits = site
    with visiting(browser, f"{url}#slow?state=all") as page:
        tally = f"Regressions: {7 + len(MEASURES)} open, 1 accepted, 1 recovered."
        expect(page.get_by_text(tally)).to_be_visible()
        for text in ("A drift over", "Within 4 commits", "1 MB → 3 MB", "0 → 2 · open"):
            expect(page.locator("main")).to_contain_text(text)
        page.get_by_role("link", name="Recent changes").click()
        expect(page.locator(".environment h2")).to_have_text([re.compile("torch 2.13.0 → 2.14.0")])
        steps = page.locator("article:not(.environment)")
        expect(steps.get_by_role("button", name="Copy")).to_have_count(steps.count())
        page.goto(url + CASE_PAGE)
        page.get_by_role("button", name="Copy").last.click()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == f'asv continuous {commits[9][:12]} {commits[10][:12]} -b "{DQN}"'
        page.goto(f"{url}#case?name=values.LoopedGAE.time_gae")
        expect(page.locator(".command")).to_contain_text("asv run 'main^!' -b values.LoopedGAE")


def test_a_link_to_an_older_step_reads_that_step(site):
    browser, url, _ = site
    with visiting(browser, f"{url}#changes?q=DQN") as page:
        page.get_by_role("link", name=DQN).last.click()
        expect(page.locator(".reading")).to_contain_text("Change 10 (#110)")
        expect(page.locator("article.chosen h3")).to_have_text("Change 10 (#110)")
        expect(page.locator("article h3")).to_have_text(["Change 10 (#110)", "Change 45 (#145)"])
        feed = ElementTree.fromstring(page.request.get(f"{url}regressions.xml").text())
        (entry,) = (e for e in feed.findall("{*}entry") if "#110" in e.find("{*}title").text)
        page.goto(f"{url}#cases")
        page.goto(url + entry.find("{*}link").get("href").removeprefix("./"))
        expect(page.locator(".reading")).to_contain_text("Change 10 (#110)")


def test_a_click_holds_a_point_and_a_zoom_can_be_undone(site):
    browser, url, _ = site
    with visiting(browser, url + CASE_PAGE) as page:
        reading, reset = page.locator(".reading"), page.get_by_role("button", name="Reset zoom")
        expect(reading).to_contain_text("Change 45")
        measured = COMMITS - len(GAP)
        page.wait_for_function("document.querySelector('.u-over').clientWidth > 500")
        page.mouse.click(*over(page, 20.5 / measured))
        page.mouse.move(*over(page, 0.1), steps=5)
        expect(reading).to_contain_text("Change 20")
        marker = page.locator(".marker.held").bounding_box()
        assert marker["x"] + 7 == pytest.approx(over(page, 20.5 / measured)[0], abs=2)
        assert coloured(page) and reset.is_hidden()
        page.mouse.move(*over(page, 0.3))
        page.mouse.down()
        page.mouse.move(*over(page, 0.5), steps=5)
        page.mouse.up()
        expect(reset).to_be_visible()
        assert not coloured(page)
        reset.click()
        expect(reset).to_be_hidden()
        before = page.evaluate("document.querySelector('canvas').toDataURL()")
        page.emulate_media(color_scheme="dark")
        page.wait_for_function(
            "(old) => document.querySelector('canvas').toDataURL() != old", arg=before
        )


@pytest.mark.parametrize(
    ("view", "typed", "found"),
    [
        ("cases", "\"losses.DQN.time_loss('eager','forward')\"", DQN),
        ("cases", "benchmarks/test_objectives_benchmarks.py dqn_speed[False-None]", DQN),
        ("slow", 'DQN ("eager", "forward")', DQN),
        ("changes", "test_objectives_benchmarks.py::test_dqn_speed", DQN),
        ("compare", "dqn_speed", DQN),
        ("changes", "v2.0 faster", "values.Estimator.time_estimate('td0')"),
    ],
)
def test_a_search_finds_a_name_as_it_is_typed(site, view, typed, found):
    browser, url, _ = site
    with visiting(browser, f"{url}#{view}?{urlencode({'line': LINE})}") as page:
        page.get_by_role("searchbox").fill(typed)
        expect(page.locator("a.name").first).to_have_text(found)
        expect(page.locator("a.name").filter(has_not_text=found)).to_have_count(0)
        page.get_by_role("searchbox").fill("no such thing")
        expect(page.get_by_role("status")).to_have_text(re.compile(r"^No \w+ matches|^0 of"))


def test_a_tag_without_a_change_is_found_too(site):
    browser, url, _ = site
    with visiting(browser, f"{url}#changes?q=v3.0") as page:
        expect(page.locator("article h2")).to_have_text(["Change 42 (#142)"])
        page.get_by_role("link", name="Compare it").click()
        expect(page.get_by_label("From")).to_have_value("v2.0")


def test_back_returns_the_focus_and_each_view_has_its_title(site):
    browser, url, _ = site
    with visiting(browser, f"{url}#cases") as page:
        expect(page).to_have_title("Cases · TorchRL performance")
        page.get_by_role("button", name="Show more").press("Enter")
        link = page.locator("a.name").nth(149)
        name = link.text_content()
        link.press("Enter")
        expect(page).to_have_title(f"{name} · TorchRL performance")
        page.go_back()
        expect(link).to_be_focused()
        expect(link).to_be_in_viewport()


def test_a_script_that_fails_to_load_leaves_a_message(site):
    browser, url, _ = site
    with visiting(browser, url) as page:
        page.route("**/shift.js", lambda route: route.abort())
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("could not be loaded")


@pytest.mark.parametrize("width", [390, 1280])
def test_asvs_charts_show_only_what_is_measured_and_let_go(site, width):
    browser, url, _ = site
    with visiting(browser, url, width) as page:
        page.get_by_role("link", name="Charts").click()
        tiles = page.locator(".benchmark-container")
        expect(tiles).to_have_count(len(SERIES) + 1)
        expect(tiles.filter(has_text="A2C")).to_have_count(0)
        page.get_by_role("link", name="Regressions", exact=True).click()
        expect(page.locator("#regressions-body td").first).to_be_visible()
        expect(page).to_have_url(re.compile("sort="))
        page.go_back()
        tiles.filter(has_text="StepMdp").click()
        plotted = "$('#main-graph').data('plot')?.getData().some((s) => s.data.some((p) => p[1]))"
        page.wait_for_function(plotted)
        bar, graph = (page.locator(part).bounding_box() for part in ("#nav", "#graph"))
        assert bar["height"] <= graph["y"] and graph["width"] > 0.7 * width
        expect(page).to_have_title(re.compile("StepMdp"))
        page.goto(f"{url}charts.html#losses.DQN.time_loss")
        expect(page.locator(".legendLabel")).to_have_count(3)
        expect(page.locator("meta[name=viewport]")).to_have_count(1)


def test_a_step_over_several_commits_links_none_alone_and_any_finds_it(site):
    browser, url, commits = site
    with visiting(browser, url) as page:
        for view, typed in (("changes", "#133"), ("slow", f"TD3 {commits[31][:10]}")):
            page.goto(f"{url}#{view}?{urlencode({'q': typed})}")
            expect(page.locator("article h2")).to_have_text([re.compile("^Within 4 commits")])
            outward = page.locator("article a[href^=http]")
            expect(outward).to_have_attribute("href", re.compile(f"{commits[30]}...{commits[34]}"))
        page.get_by_role("searchbox").fill("#130")
        expect(page.get_by_role("status")).to_have_text("No regression matches.")
        (text,) = (text for title, text in feed_of(page, url).items() if "Within 4" in title)
        assert "/compare/" in text and "/commit/" not in text and "/pull/" not in text
        for kind, cases in (("drift", ["SAC"]), ("faster", ["td0", "CQL"])):
            page.goto(f"{url}#changes?q={kind}")
            expect(page.locator("a.name")).to_have_text(list(map(re.compile, cases)))


def test_a_case_that_starts_to_fail_has_an_entry_everywhere(site):
    browser, url, commits = site
    with visiting(browser, url) as page:
        for view in ("slow", "changes"):
            page.goto(f"{url}#{view}")
            page.reload()
            card = page.locator("article").filter(has=page.locator(".size.failed"))
            expect(card.locator("h2")).to_have_text(["Change 50 (#150)"])
            expect(card.locator(".row")).to_have_text([f"failing{PPO}it raised"])
            expect(card.locator("code")).to_contain_text(f"continuous {commits[49][:12]} ")
        (text,) = (text for title, text in feed_of(page, url).items() if "failing, open" in title)
        assert f"{PPO} on box: it raised" in text
        page.goto(f"{url}charts.html#/summarylist?torch=2.13.0")
        row = page.get_by_role("row").filter(has_text="PPO.time_loss ('eager', 'forward')")
        expect(row.locator(".value")).to_have_text("failing")


def test_a_chart_zooms_by_touch_and_keys_and_its_table_fits_a_small_phone(site):
    browser, url, _ = site
    with visiting(browser, url + CASE_PAGE, 320) as page:
        chart, reset = page.get_by_role("slider"), page.get_by_role("button", name="Reset zoom")
        page.get_by_role("button", name="Zoom in").tap()
        expect(reset).to_be_visible()
        page.locator(".u-over").tap(position={"x": 1, "y": 50})
        expect(page.locator(".reading")).to_contain_text("Change 27")
        chart.press("-")
        expect(reset).to_be_hidden()
        chart.press("+")
        expect(reset).to_be_visible()
        lines = page.locator("td .number, td a").evaluate_all(
            """(all) => all.map((each) => {
            const text = document.createRange();
            text.selectNodeContents(each);
            return text.getClientRects().length;
        })"""
        )
        assert set(lines) == {1} and page.evaluate("document.documentElement.scrollWidth") <= 320
        # A count has whole numbers on its axis.
        page.goto(f"{url}#slow?q=track_graph_breaks")
        page.evaluate(
            """() => {
            window.drawn = [];
            CanvasRenderingContext2D.prototype.fillText = (text) => drawn.push(text);
        }"""
        )
        page.locator("a.name").click()
        page.wait_for_function("() => drawn.includes('2')")
        ticks = {text for text in page.evaluate("drawn") if re.fullmatch(r"[\d.]+", text)}
        assert ticks == {"0", "1", "2", "3"}


def test_asvs_lists_tell_the_truth_and_lead_to_no_blank_page(site):
    browser, url, _ = site
    with visiting(browser, url, 320) as page:
        page.goto(f"{url}charts.html")
        for tab in page.locator("#nav li > a:visible").all():
            expect(tab).to_be_in_viewport(ratio=1)
        page.get_by_role("link", name="Benchmark list").click()
        expect(page).to_have_url(re.compile("sort="))
        page.go_back()
        expect(page).to_have_url(f"{url}charts.html")
        page.get_by_role("link", name="Regressions", exact=True).click()
        rows = page.locator("#regressions-body tbody tr:visible")
        for _ in ("each step", "grouped"):
            expect(rows.filter(has_text="IQL")).to_contain_text("1.08x, accepted")
            expect(rows.filter(has_text="graph_breaks")).to_contain_text("from 0")
            expect(rows.filter(has_text="accepted")).to_have_count(1)
            page.get_by_role("button", name="roup regressions").click()
        page.goto(f"{url}charts.html#losses.A2C.time_loss")
        expect(page.locator(".size").first).to_have_text("failing")


def test_each_measure_is_named_with_its_amount_wherever_steps_are(site):
    browser, url, _ = site
    with visiting(browser, url) as page:
        for view in ("slow?q=StepMdp", "changes?q=StepMdp", f"case?{urlencode({'name': COSTLY})}"):
            page.goto(f"{url}#{view}")
            if view.startswith("changes"):
                page.get_by_text(f"{len(MEASURES) - 4} more", exact=True).click()
            expect(page.locator(".row .worse")).to_have_count(len(MEASURES))
            rows = page.locator(".row").all_text_contents()
            for name, spec in MEASURES.items():
                (row,) = (row for row in rows if f"in its measure {name};" in row)
                size = {"seconds": "2 s", "bytes": "3.9 MB", "count": "20"}[spec.unit]
                assert spec.phrase.format(size) in row
        expect(page.locator(".reading")).to_contain_text("Change 59")  # its chart has no step
