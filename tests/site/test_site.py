"""The published site, in Chromium."""

import math
import shlex
from urllib.parse import urlencode

import pytest
from browser import axe_source, chromium, serving, visiting
from playwright.sync_api import expect
from stored import BENCHMARK, FAMILY, LIST, TENSOR, record, save

MARKUP = '<img src=x onerror="throw 1"><b class="planted">'
LINE = urlencode({"line": "box · main · torch 2.13.0"})


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def publish(project):
    def published():
        project.asv("publish")
        return serving(project.path / ".asv/html")

    return published


@pytest.fixture
def commits(project, checkout):
    """The list case steps at 4, the tensor case between 6 and 9. Then one skips and one fails."""
    found = []
    for number in range(14):
        checkout.git("commit", "--allow-empty", "-m", f"Change {number} (#{100 + number})")
        found.append(checkout.git("rev-parse", "HEAD"))
    values = [[1 if n < 4 else 1.2, 2 if n < 8 else 1] for n in range(13)] + [[None, math.nan]]
    save(project.path, *(record(found[n], values[n]) for n in range(14) if n not in (7, 8)))
    checkout.git("tag", "v1", found[0])
    checkout.git("tag", "v2", found[12])
    return found


@pytest.mark.parametrize("width", [360, 1100])
def test_recent_changes_lead_to_the_exact_chart(browser, publish, commits, width):
    with publish() as url, visiting(browser, url, width) as page:
        page.get_by_role("link", name="Recent changes").click()
        titles = ["Change 13 (#113)", "Within 3 commits, up to: Change 9 (#109)", "Change 4 (#104)"]
        expect(page.locator("article h2")).to_have_text(titles)
        expect(page.locator(".size")).to_have_text(["failing", "\N{MINUS SIGN}50.0%", "+20.0%"])
        expect(page.locator("article svg")).to_have_count(2)
        expect(page.get_by_text("#104", exact=True)).to_have_attribute(
            "href", "https://github.com/pytorch/rl/pull/104"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.get_by_role("button", name="Copy").nth(1).click()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == f'asv find --invert {commits[6][:12]}..{commits[9][:12]} "{TENSOR}"'
        page.get_by_role("link", name=LIST).last.click()
        page.get_by_role("link", name="asv's chart").click()
        page.wait_for_function("window.$?.('#main-graph').data('plot')?.getData().length")
        (series,) = page.evaluate("$('#main-graph').data('plot').getData().map((s) => s.data)")
        assert [value for _, value in series if value] == [1] * 4 + [1.2] * 7


def test_any_two_commits_compare_case_by_case_with_the_pair_in_the_address(
    browser, publish, commits
):
    with publish() as url, visiting(browser, url) as page:
        page.get_by_role("link", name="Compare").click()
        expect(page.locator(".size")).to_have_text(["+20.0%", "\N{MINUS SIGN}50.0%"])
        expect(page).to_have_url(f"{url}#compare?{LINE}&head=v2&base=v1")
        page.get_by_label("To", exact=True).select_option(commits[13][:12])
        expect(page.locator(".size")).to_have_text(["failing", "no ratio"])
        page.goto(f"{url}#compare?base={commits[5][:8]}&head=v2")
        page.reload()
        expect(page.locator(".size")).to_have_text(["\N{MINUS SIGN}50.0%", "+0.0%"])
        page.goto(f"{url}#compare?base=v0")
        expect(page.get_by_role("alert")).to_contain_text("v0 has not been measured")


def test_cases_are_searched_and_marked(browser, project, checkout, publish, commits):
    project.suite(
        area="""
        from types import SimpleNamespace
        class Work:
            params = ["list", "tensor"]
            def about(self, storage):
                return SimpleNamespace(_asdict=lambda: {"upstream_ids": [f"test_rb[{storage}]"]})
            def time_call(self, storage): pass
        """
    )
    with publish() as url, visiting(browser, url) as page:
        page.get_by_role("link", name="Cases", exact=True).click()
        expect(page.locator(".size")).to_have_text(["failing", "skipped"])
        for text in ("failed", "it raised"):
            page.get_by_role("searchbox").fill(text)
            expect(page.locator(".size")).to_have_text(["failing"])
        page.get_by_role("searchbox").fill("benchmarks/test_x.py::test_rb[tensor]")
        expect(page.locator(".row")).to_contain_text([f"{TENSOR}API absent: Thing"])
        expect(page.locator(".row")).to_have_count(1)
    save(project.path, record(commits[13], [1, 1]), record(checkout.commit({"a": ""}), [1]))
    with publish() as url, visiting(browser, url) as page:
        page.goto(f"{url}#cases")
        expect(page.locator(".size")).to_have_text(["stale", "1 s"])


def test_markup_stays_text_on_every_page(browser, project, checkout, publish):
    texts = dict.fromkeys(("code", "pretty_name", "unit"), MARKUP)
    params = {"params": [[repr(MARKUP), "'b'"]], "param_names": [MARKUP]}
    benchmark = BENCHMARK | texts | params
    checkout.git("commit", "--allow-empty", "-m", MARKUP)
    checkout.git("tag", "<b>planted")
    last = checkout.git("rev-parse", "HEAD")
    records = [
        record(commit, [value, value], machine, benchmark=benchmark)
        for commit, value in ((checkout.first, 1), (last, 2))
        for machine in (MARKUP, "plain")
    ]
    save(project.path, *records, benchmark=benchmark)
    with publish() as url, visiting(browser, url) as page:
        expect(page.locator("h2").first).to_have_text(MARKUP)
        for address, ready in (
            ("#changes", ".row"),
            (f"#case?{urlencode({'name': f'{FAMILY}({MARKUP!r})'})}", ".chart canvas"),
            ("#compare", ".row"),
            ("#cases", ".row"),
            ("charts.html", ".benchmark-text"),
            ("charts.html#/summarylist", "#summarylist-body td"),
            ("charts.html#/regressions", "#regressions-body td"),
            (f"charts.html#{FAMILY}", "#main-graph canvas"),
        ):
            page.goto(url + address)
            expect(page.locator(ready).first).to_be_visible()
            if address.startswith("charts"):
                page.evaluate("$('[data-original-title]').tooltip('show')")
            expect(page.locator(".planted, img[src=x]")).to_have_count(0)


def test_the_first_view_is_what_is_still_slow(browser, project, checkout, publish):
    commits = [checkout.commit({"README.md": str(n)}) for n in range(6)]
    values = [[1, 1], [1, 3], [1, 1], [1, 1.5], [1.2, 1.5], [1.2, 1.5]]
    save(project.path, *map(record, commits, values))
    with publish() as url, visiting(browser, url) as page:
        expect(page.locator(".size")).to_have_text(["+50.0%", "+20.0%"])
        page.get_by_label("Sort").select_option("newest")
        expect(page.locator(".size")).to_have_text(["+20.0%", "+50.0%"])
        page.get_by_role("searchbox").fill("tensor")
        page.get_by_label("Show", exact=True).select_option("all")
        expect(page.locator(".size.quiet")).to_have_text(["+200.0%"])
        page.get_by_role("link", name=TENSOR).first.click()
        expect(page.locator("tbody tr")).to_have_count(6)
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value("tensor")
        expect(page.locator(".size")).to_have_text(["+50.0%", "+200.0%"])


def test_every_view_works_on_a_phone_and_by_keyboard(browser, publish, commits, tmp_path):
    axe = axe_source(tmp_path / "axe")
    with publish() as url, visiting(browser, url, 390) as page:
        for view in ("slow", "changes", "Compare", "cases", f"case?{urlencode({'name': LIST})}"):
            page.goto(f"{url}#{view}")
            page.reload()
            expect(page.locator(".row").first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            for scheme in ("light", "dark"):
                page.emulate_media(color_scheme=scheme)
                found = page.evaluate(f"{axe}; axe.run()")["violations"]
                assert [v["id"] for v in found if v["impact"] in ("serious", "critical")] == []
        reading, chart = page.locator(".reading"), page.get_by_role("slider")
        expect(reading).to_contain_text("Change 4 (#104)")
        page.get_by_label("Results of").press("Tab")
        expect(chart).to_be_focused()
        page.keyboard.press("ArrowLeft")
        expect(reading).to_contain_text("1 s (970.9 ms to 1.03 s)")
        page.locator(".u-over").tap(position={"x": 2, "y": 50})
        expect(reading).to_contain_text("Change 0 (#100)")
        page.goto(f"{url}#compare?head=main")
        page.get_by_label("From").focus()
        for _ in range(3):
            page.keyboard.press("ArrowDown")
        expect(page.get_by_label("From")).to_be_focused()
        expect(page).to_have_url(f"{url}#compare?head=main&{LINE}&base={commits[11][:12]}")


def test_no_address_and_no_failed_request_is_a_dead_end(browser, publish, commits):
    with publish() as url, visiting(browser, url) as page:
        for address in ("#nothing", "#case?name=nothing", "#cases?line=nothing"):
            page.goto(url + address)
            expect(page.get_by_role("alert")).to_contain_text("nothing")
        assert page.request.get(f"{url}regressions.xml").ok
        page.goto(f"{url}#compare")
        expect(page.locator(".row")).to_have_count(2)
        held = []
        page.route("**/commits-0/*", lambda route: held.append(route), times=1)
        page.get_by_label("To", exact=True).select_option(commits[5][:12])
        expect(page.get_by_role("status")).to_have_text("Loading…")
        expect(page.locator(".row")).to_have_count(0)
        held[0].abort()
        page.get_by_role("button", name="Try again").click()
        expect(page.locator(".size")).to_have_text(["+20.0%", "+0.0%"])


def test_the_command_on_the_page_finds_the_commit(browser, project, checkout, publish):
    values = (1.0, 2, 2.0)
    commits = [checkout.commit({"torchrl/work.py": f"VALUE = {value}"}) for value in values]
    project.asv("run", f"{checkout.first}^!")
    project.asv("run")
    with publish() as url, visiting(browser, url) as page:
        page.get_by_role("button", name="Copy").click()
        copied = page.evaluate("navigator.clipboard.readText()")
        expect(page.get_by_role("button", name="Copy", exact=True)).to_be_visible()
    project.run(*shlex.split(copied))
    assert project.report()["culprits"][0]["commits"] == [commits[1]]


def test_a_rate_that_falls_is_worse_in_every_view(browser, project, checkout, publish):
    rate = BENCHMARK | {"type": "track", "unit": "frames/s"}
    commits = [checkout.commit({"README.md": str(n)}) for n in range(2)]
    values = zip(commits, ([100, 100], [50, 300]), strict=True)
    save(project.path, *(record(*pair, benchmark=rate) for pair in values), benchmark=rate)
    with publish() as url, visiting(browser, url) as page:
        for view in ("slow", "changes", "compare"):
            page.goto(f"{url}#{view}")
            page.reload()
            expect(page.locator(".size.worse")).to_have_text(["\N{MINUS SIGN}50.0%"])
        expect(page.locator(".size.better")).to_have_text(["+200.0%"])
        page.goto(f"{url}charts.html#/summarylist")
        expect(page.locator("td.positive-change")).to_contain_text(["\N{MINUS SIGN}50.0%"])
