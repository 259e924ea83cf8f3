"""Where the time goes: "why", `asv profile`, `explain`, and their pages in Chromium."""

import json
import pstats
import re
import textwrap

import pytest
from browser import chromium, visiting
from fakes import write
from playwright.sync_api import expect

# Nearly all of head's time is in `policy`, so no run of samples can miss it.
WORK = """
import time
def simulate():
    until = time.process_time() + 0.002
    while time.process_time() < until: pass
def policy():
    until = time.process_time() + {seconds}
    while time.process_time() < until: pass
def serve(pipe):
    while pipe.recv():
        simulate(), policy(), pipe.send(True)
def collect(pipe):
    pipe.send(True)
    return pipe.recv()
"""
SUITE = """
import multiprocessing, threading, torchrl
class Collect:
    params = ["Process", "Thread", "</script><b class=planted>"]
    def setup(self, kind):
        self.pipe, theirs = multiprocessing.Pipe()
        forking = multiprocessing.get_context("fork")
        start = threading.Thread if kind == "Thread" else forking.Process
        start(target=torchrl.serve, args=[theirs], daemon=True).start()
    def time_batch(self, kind): torchrl.collect(self.pipe)
"""
FILLS_THE_GRAPH = "(box) => box.getAttribute('width') > box.closest('#graph').clientWidth - 1"
PROFILES = ".asv/reports/profiles"


@pytest.fixture
def slower(project, checkout):
    project.suite(basic=SUITE)
    checkout.commit({"torchrl/work.py": WORK.format(seconds=0)})
    write(checkout.path, {"torchrl/work.py": WORK.format(seconds=0.03)})


@pytest.mark.parametrize(("kind", "place"), [("Process", "worker"), ("Thread", "thread")])
def test_why_names_the_function_of_a_worker_and_of_a_thread(project, slower, kind, place):
    """One at a time, since a busy machine would have no time to sample the second."""
    output = project.asv("continuous", "main", "WORKTREE", "-b", kind, "-a", "rounds=4", status=1)
    (row,) = project.report()["cases"]
    first = row["why"]["functions"][0]
    assert (first["function"], first["code"], first["place"]) == ("policy", "edited", place)
    assert 0 < first["share"] <= row["ratio"] - 1 + 1e-9 and not first["waiting"]
    assert (project.path / PROFILES / row["why"]["page"]).exists()
    assert re.search(rf"policy adds [\d.]+% of the case's time, in a {place}", output)


def test_the_pages_open_offline_search_zoom_and_hold_names_as_text(project, checkout, slower):
    table = project.asv("profile", "planted", "WORKTREE")
    assert re.search(r"worker +policy, from serve\n +torchrl/work.py:\d+  while time.pro", table)
    project.run("torchrl-asv", "explain", "main", "WORKTREE", "-b", "planted")
    difference, single = sorted((project.path / PROFILES).glob("*.html"))
    for file in (project.path / PROFILES).glob("*.speedscope.json"):
        lanes = json.loads(file.read_text())["profiles"]
        assert [lane["name"] for lane in lanes] == ["main", "worker 1"]
    assert "collect" in str(pstats.Stats(str(single.with_suffix(".prof"))).stats)
    with chromium() as browser:
        for file, name, sides in ((single, "policy", 1), (difference, "[edited] policy", 2)):
            assert str(project.path) not in file.read_text()
            with visiting(browser, file.as_uri()) as page:
                expect(page.locator("h1")).to_contain_text("</script><b class=planted>")
                expect(page.locator(".planted")).to_have_count(0)
                expect(page.locator(".lane")).to_have_count(2 * sides)
                assert page.locator(".lane").first.locator("[data-tone=waiting]").count()
                box = page.locator("#graph g.frame", has_text=f"{name}, in torchrl/work.py")
                page.get_by_role("searchbox").fill("policy(")
                expect(page.locator("#found")).to_have_text("No sample matches")
                page.get_by_role("searchbox").fill("POLICY")
                expect(box).to_have_attribute("data-tone", "found")
                box.click()
                page.wait_for_function(FILLS_THE_GRAPH, arg=box.element_handle())
                page.get_by_role("button", name="Reset zoom").click()
                page.wait_for_function(f"(b) => !({FILLS_THE_GRAPH})(b)", arg=box.element_handle())
                page.get_by_label("Hide waiting").check()
                expect(page.locator("#graph g.frame", has_text="waiting:")).to_have_count(0)


def test_where_processes_cannot_be_read_it_says_what_it_lacks(project, checkout):
    """A process has one tracer at most. This one's makes py-spy fail as a strict container does."""
    project.suite(
        basic="""
        import ctypes, os, signal, time, torchrl
        def setup():
            ready, tell = os.pipe()
            ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
            if not os.fork():
                seize, resume = 0x4206, 7
                ctypes.CDLL(None).ptrace(seize, parent := os.getppid(), None, None)
                os.write(tell, b".")
                while os.waitpid(parent, 0): ctypes.CDLL(None).ptrace(resume, parent, None, None)
            os.read(ready, 1)
        def time_call(): torchrl.simulate()
        """
    )
    checkout.commit({"torchrl/work.py": WORK.format(seconds=0)})
    output = project.asv("profile", "time_call", "main")
    assert "No flame graph" in output and "SYS_PTRACE" in output
    assert re.search(r"% +simulate\s+torchrl/work.py", output)
    assert [file.suffix for file in (project.path / PROFILES).iterdir()] == [".prof"]


def test_several_cases_end_with_one_ranking_and_print_nothing_else(project, checkout):
    project.suite(
        basic="""
        import torchrl, warnings
        def setup(*_):
            print("\\x1b[92mchatter")
            warnings.warn("chatter")
        def time_act(kind): torchrl.act()
        time_act.params = ["a", "b"]
        def track_brief(): return 1
        def time_broken(): raise OSError
        """
    )
    write(project.path, {"benchmarks/areas.json": json.dumps({"modules": ["basic.time_act('a')"]})})
    source = """
        def logged(function):
            def wrapper(*args): return function(*args)
            return wrapper
        def act(): logged(policy)()
        """
    write(checkout.path, {"torchrl/work.py": WORK.format(seconds=0.01) + textwrap.dedent(source)})
    output = project.asv("profile", "basic", "WORKTREE")
    tables, _, ranking = output.partition("What to optimise next")
    first = r"% +policy, from act\n +torchrl/work.py:\d+  while time.pro.*\n +in modules \d+%\n"
    assert re.search(f"costliest line\n +[\\d.]+{first}", ranking), output
    assert "3 cases\nWithout those that did not run: basic.time_broken" in ranking
    assert output.count("Output of") == 1 and "[92m" not in output
    assert "wrapper" not in output, output
    assert "ends too soon" in tables and "ptrace" not in tables


def test_more_memory_is_put_down_to_the_function_that_takes_it(project, checkout):
    source = (
        "def gather(): return b'x' * {size}\ndef sample(): return len(gather()) + len(b'y' * 9)"
    )
    project.suite(basic="import torchrl\ndef peakmem_sample(): torchrl.sample()")
    checkout.commit({"torchrl/work.py": source.format(size="int(1e3)")})
    write(checkout.path, {"torchrl/work.py": source.format(size="int(8e7)")})
    output = project.asv("continuous", "main", "WORKTREE", status=1)
    (first,) = project.report()["cases"][0]["why"]["functions"]
    assert first["function"] == "gather" and first["bytes"] == pytest.approx(8e7, rel=0.1)
    assert re.search(r"gather adds [\d.]+M of peak memory", output)


def test_work_that_is_done_once_is_found_in_setup(project, checkout):
    source = """
        import functools, time
        @functools.cache
        def table(): time.sleep({seconds})
        def build(): table(), time.sleep(0.01)
        """
    project.suite(basic="import torchrl\ndef setup(): torchrl.build()\ndef time_call(): pass")
    checkout.commit({"torchrl/work.py": source.format(seconds=0)})
    write(checkout.path, {"torchrl/work.py": source.format(seconds=0.5)})
    arguments = ("explain", "main", "WORKTREE", "-b", "time_call")
    output = project.run("torchrl-asv", *arguments, TORCHRL_ASV_MEASURE="setup")
    assert re.search(r"base:\n  table adds [\d.]+% of the time of `setup`", output)
