"""What shows only at size or at the end, and results. The stand-in keeps its own clock."""

import pytest
from fakes import write

WORK = """\
import functools, os, threading, time
NOW, CALLS = [0.0], iter(range(1, 10**9))
class Buffer:
    def __init__(self, frames):
        self.frames = frames
        self.data = bytes(100_000)
    def sample(self, count=1, chunk=64):
        NOW[0] += 1e-4 * self.frames
        return {"index": 1, "weight": 0.5}
    def close(self):
        self.closed = True
    unit = {}
@functools.cache
def looked_up(buffer): return 1
"""
SUITE = """
import torchrl
class Sample:
    size = (10, "frames")
    def timer(self): return torchrl.NOW[0]
    def setup(self): self.buffer = torchrl.Buffer(self.size[0])
    def time_sample(self): self.buffer.sample()
    def teardown(self): self.buffer.close()
"""
SAMPLE = "NOW[0] += 1e-4 * self.frames"


@pytest.fixture
def compare(project, checkout):
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic=SUITE)
    checkout.commit({"torchrl/work.py": WORK})

    def compared(*edits, status):
        text = WORK
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        write(checkout.path, {"torchrl/work.py": text})
        output = project.asv("continuous", "main", "WORKTREE", status=status)
        (row,) = project.report()["cases"]
        return output, row

    return compared


def worse(row):
    return [name for name, found in row["measures"].items() if found["finding"] == "worse"]


def test_a_quadratic_cost_shows_at_size(compare):
    _, row = compare((SAMPLE, f"{SAMPLE} + 1e-9 * self.frames**2 * 100"), status=1)
    assert (row["verdict"], worse(row), row["results"]) == ("same", ["large"], "same")
    assert row["size"] == {"usual": 10, "large": 1000, "what": "frames"}
    assert row["measures"]["large"]["ratio"] == pytest.approx(2)


def test_neither_a_trailer_nor_a_limit_of_bases_hides_a_cost_at_size(project, checkout, compare):
    project.suite(basic=SUITE.replace(".sample()", ".sample(); assert self.size[0] < 500"))
    write(checkout.path, {"torchrl/work.py": WORK.replace(SAMPLE, f"{SAMPLE} * self.frames / 8")})
    checkout.git("commit", "-am", "Check\n\nAccepted-Slowdown: Sample up to 30%: checks the input")
    project.asv("continuous", "HEAD", status=1)
    (row,) = project.report()["cases"]
    assert row["accepted"] and worse(row) == ["large"] and row["size"]["large"] == 250


def test_no_look_at_size_has_its_reason_and_a_score_needs_none(project, checkout, compare):
    score = "    def track_score(self): return torchrl.NOW[0] + 0.001"
    project.suite(basic=SUITE.replace(".sample()", ".sample(); assert self.size[0] < 20") + score)
    checkout.commit({"torchrl/work.py": f"{WORK}VALUE = 2"})
    project.asv("continuous", "HEAD", "-b", "Sample")
    timed, tracked = (row["measures"].get("large") for row in project.report()["cases"])
    assert timed["finding"] == "not applicable" and "AssertionError" in timed["reason"]
    assert not tracked


def test_a_failure_at_size_alone_does_not_pass(compare):
    _, row = compare((SAMPLE, f"{SAMPLE}; assert self.frames < 500"), status=(1, 2))
    assert "AssertionError" in row["measures"]["large"]["reason"]


def test_a_slow_look_that_fresh_pairs_deny_does_not_explain_a_failure(compare, tmp_path):
    """Only the first process with the smaller input is slow."""
    mark = str(tmp_path / "seen")
    once = f"self.frames = frames; self.slow = frames == 250 and not os.path.exists({mark!r})"
    once += f"; self.slow and open({mark!r}, 'w').close()"
    sample = f"{SAMPLE} * (1 + self.slow); assert self.frames < 500"
    _, row = compare(("self.frames = frames", once), (SAMPLE, sample), status=2)
    assert "with 100 times the input" in row["measures"]["large"]["reason"]


def test_code_that_runs_only_in_teardown_is_reached_and_timed(project, compare):
    _, row = compare(("self.closed = True", "time.sleep(0.3)"), status=1)
    assert worse(row) == ["teardown"] and project.report()["unexecuted"] == []


@pytest.mark.parametrize(
    ("old", "leak", "cause"),
    [
        (
            "self.frames = frames",
            "os.open(os.devnull, 0)",
            "descriptors, made at torchrl/work.py:5",
        ),
        (SAMPLE, "next(CALLS) % 25 or os.open(os.devnull, 0)", "made at torchrl/work.py:8"),
        (
            "self.closed = True",
            "threading.Thread(target=time.sleep, args=(99,), daemon=True).start()",
            "threads, made at torchrl/work.py:11",
        ),
    ],
)
def test_a_handle_that_outlives_teardown_is_named_with_its_line(compare, old, leak, cause):
    output, row = compare((old, f"{old}; {leak}"), status=1)
    assert "handles" in worse(row) and cause in output


def test_a_cache_that_keeps_its_objects_is_named(compare):
    output, row = compare((SAMPLE, f"{SAMPLE} * looked_up(self)"), status=1)
    assert worse(row) == ["kept"] and "the cache of looked_up" in output
    assert row["measures"]["kept"]["head"] >= 100_000


def test_a_gain_whose_results_differ_passes_and_names_the_key(compare):
    _, row = compare(("1e-4", "1e-5"), ("0.5}", "0.6}"), status=0)
    assert (row["verdict"], row["results"]) == ("faster", "differ")
    assert row["results_reason"].startswith("weight in the result of call 1")


def test_rounding_a_default_and_a_property_are_no_difference(project, compare):
    project.suite(basic=SUITE.replace(".sample()", ".sample(self.buffer.unit and 1)"))
    as_property = "@property\n    def unit(self): return {'index': 2}"
    edits = ("0.5}", "0.50001}"), ("chunk=64", "other=3, chunk=128"), ("unit = {}", as_property)
    assert compare(*edits, status=0)[1]["results"] == "same"


def test_a_case_that_disagrees_with_itself_is_not_judged(project, checkout, tmp_path):
    """Base gives another result only when it is asked for the third time."""
    fickle = f"""
import sys
def weight():
    with open({str(tmp_path / "asked")!r}, "a") as asked:
        asked.write("." if "results" in str(sys.gettrace()) else "")
        return 1 + (asked.tell() == 3)
"""
    project.suite(basic=SUITE)
    checkout.commit({"torchrl/work.py": WORK.replace("0.5}", "weight()}") + fickle})
    checkout.commit({"torchrl/work.py": WORK})
    project.asv("continuous", "HEAD")
    (row,) = project.report()["cases"]
    assert (row["results"], row["results_reason"]) == (None, "base does not agree with itself")
