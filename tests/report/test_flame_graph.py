"""The page of a difference, made from set samples, in Chromium."""

import dataclasses
import re

import pytest
from browser import chromium, visiting
from playwright.sync_api import expect

from torchrl_asv.report import profiles
from torchrl_asv.stats.causes import Sides
from torchrl_asv.stats.profiles import Frame, Lane, Profile, Sample
from torchrl_asv.suite.cases import Case
from torchrl_asv.suite.tasks import Task
from torchrl_asv.worker.protocol import Counted, Summary

FILE = "torchrl/envs/transforms/a_file_with_a_long_name_that_takes_several_lines_on_a_phone.py"
# Too few samples to show a change of 20% by themselves. Each function's ticks, and its operation.
BASE = {"step": (8, ""), "mask": (2, "aten::where_self"), "check": (2, ""), "reset": (8, "")}
HEAD = {"step": (12, ""), "mask": (4, "aten::where_self"), "reset": (8, "")}
FILLS_THE_GRAPH = "(box) => box.getAttribute('width') > box.closest('#graph').clientWidth - 1"
LIGHTNESS = (
    """(box, part) => Math.max(...getComputedStyle(box)[part].match(/[\\d.]+/g).slice(0, 3))"""
)


def side(functions, code, operations):
    samples, counted = [], {}
    for name, (ticks, operation) in functions.items():
        stack = Frame("rollout", FILE, 1), Frame(name, FILE, 2, f"work_of_{name}()")
        samples += [Sample(stack, operation)] * ticks
        counted[f"{FILE}:{name}"] = Counted(name, FILE, 2, 1, ticks, code * (name == "step"))
    waits = [Sample((Frame("serve", FILE, 3),), waiting=True)] * len(samples)
    lanes = [Lane("main", "main", samples), Lane("worker 1, thread 1 (feeder)", "worker", waits)]
    return Summary(counted, 1, 1, len(samples), operations), Profile(lanes, len(samples) / 1000)


@pytest.fixture(scope="module")
def url(real_state, tmp_path_factory):
    base, old = side(BASE, "old", {"aten.where.self": 1, "aten.view.default": 3})
    head, new = side(HEAD, "new", {"aten.where.self": 2, "aten.view.default": 5})
    sides = Sides(base, head, lambda key: "gone" if key.endswith(":check") else "")
    found = dataclasses.replace(sides.by_samples([old, new], 1), verdict=1)
    case = dataclasses.replace(Case.named("a.time_it"), benchmark={"type": "time"})
    (state := tmp_path_factory.mktemp("flame") / ".asv").mkdir()
    (state / "npm").symlink_to(real_state["npm"])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(state.parent)
        return profiles.save_difference(Task(case), ["a", "b"], found).absolute().as_uri()


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def box(page, name):
    return page.locator(f'#graph g[aria-label^="{name}"]')


def is_zoomed(page, name):
    return box(page, name).evaluate(FILLS_THE_GRAPH)


def test_on_a_phone_a_tap_hits_its_box_and_lanes_show_their_numbers(browser, url):
    with visiting(browser, url, 360) as page:
        for name in ("[edited] step", "mask", "reset", "aten::where_self", "work_of_reset"):
            page.get_by_role("button", name="Reset zoom").tap()
            box(page, name).scroll_into_view_if_needed()
            top = page.locator("#graph").evaluate("(graph) => graph.offsetTop")
            box(page, name).tap()
            expect(page.locator("#details")).to_contain_text(name)
            assert is_zoomed(page, name)
            assert page.locator("#graph").evaluate("(graph) => graph.offsetTop") == top
        heading = page.locator(".lane span").last
        expect(heading).to_have_text("worker 1, thread 1 (feeder) waits 100%")
        assert heading.evaluate("(span) => span.scrollWidth <= span.clientWidth")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_graph_table_and_search_agree_with_the_verdict(browser, url):
    with visiting(browser, url) as page:
        first = re.search(r"base:\n  step (adds [\d.]+%)", page.locator("#lines").inner_text())
        for name, said in (("a call", "adds 20.0%"), ("[edited] step", first[1])):
            expect(box(page, name)).to_have_attribute("data-tone", "slower")
            expect(box(page, name)).to_have_attribute("aria-label", re.compile(said))
        expect(box(page, "reset")).to_have_attribute("aria-label", re.compile("within noise"))
        expect(box(page, "[gone] check")).to_have_attribute("data-tone", "faster")
        for term, answer in {
            "check": "10.0% of a call on base, 0.0% on head",
            "aten.where.self": "10.0% of a call on base, 16.7% on head",
            "aten.view.default": "Calls: 3 on base, 5 on head",
        }.items():
            page.get_by_role("searchbox").fill(term)
            expect(page.locator("#found")).to_contain_text(answer)


def test_keys_reach_a_box_a_resize_keeps_the_zoom_and_dark_is_dark(browser, url):
    with visiting(browser, url) as page:
        page.locator("#details").press("Tab")
        expect(box(page, "a call")).to_be_focused()
        for key in ["ArrowDown"] * 3 + ["ArrowRight", "Enter"]:
            page.keyboard.press(key)
        expect(box(page, "[gone] check")).to_be_focused()
        page.set_viewport_size({"width": 700, "height": 800})
        page.wait_for_function("document.querySelector('#graph svg').getAttribute('width') < 700")
        assert is_zoomed(page, "[gone] check")
        page.keyboard.press("Escape")
        assert not is_zoomed(page, "[gone] check")
        page.emulate_media(color_scheme="dark")
        assert page.locator("body").evaluate(LIGHTNESS, "backgroundColor") < 80
        assert box(page, "[gone] check").locator("rect").evaluate(LIGHTNESS, "fill") < 80
