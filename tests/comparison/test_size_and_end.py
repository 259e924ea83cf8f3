"""What shows only at size or at the end, and results. The stand-in keeps its own clock."""

import pytest
from fakes import write

WORK = """\
import functools, os, threading, time
NOW = [0.0]
class Buffer:
    def __init__(self, frames):
        self.frames = frames
        self.data = bytes(100_000)
    def sample(self):
        NOW[0] += 1e-4 * self.frames
        return {"index": 1, "weight": 0.5}
    def close(self):
        self.closed = True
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


def test_a_failure_at_size_alone_does_not_pass(compare):
    _, row = compare((SAMPLE, f"{SAMPLE}; assert self.frames < 500"), status=(1, 2))
    assert "AssertionError" in row["measures"]["large"]["reason"]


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


def test_rounding_is_no_difference(compare):
    assert compare(("0.5}", "0.50001}"), status=0)[1]["results"] == "same"


def test_a_case_that_disagrees_with_itself_is_not_judged(project, checkout):
    project.suite(basic=SUITE)
    checkout.commit({"torchrl/work.py": WORK.replace("0.5}", "os.getpid()}")})
    checkout.commit({"torchrl/work.py": WORK})
    project.asv("continuous", "HEAD")
    (row,) = project.report()["cases"]
    assert (row["results"], row["results_reason"]) == (None, "base does not agree with itself")
