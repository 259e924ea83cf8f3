"""`torchrl-asv versus` on the stand-in, whose cases keep their own clock."""

import pytest
from fakes import write

SCRATCH = """
import torchrl
class Collect:
    params = [[10, 1000], ["off", "a|$b^$"]]
    param_names = ["size", "option"]
    now = 0
    def timer(self): return self.now
    def setup(self, size, option): self.per_call = (size, "frames")
    def time_batch(self, size, option):
        self.now += size * 3e-5 * (1 if option == "off" else torchrl.VALUE)
class Hold:
    params = [[3, 1, "absent"]]
    param_names = ["megabytes"]
    def setup(self, size):
        if size == "absent": raise NotImplementedError("no such size")
    def peakmem_hold(self, size): bytearray(b"x") * (size * 2**20)
class Wrong:
    params = [[1, "frames"]]
    def setup(self, amount): self.per_call = (amount, "frames")
    def time_it(self, _): pass
"""


@pytest.fixture
def scratch(project):
    write(project.path, {"try.py": SCRATCH})
    project.variables["TORCHRL_ASV_EXTRA"] = "try.py"


def test_uncommitted_work_gives_a_table_and_a_plot(project, checkout, scratch):
    write(checkout.path, {"torchrl/work.py": "VALUE = 0.5"})
    before = checkout.snapshot()
    report = project.json("versus", "-b", "Collect", "--over", "option")
    row = report["rows"][0]
    assert (row["baseline"], row["verdict"]) == (
        "extra.try.Collect.time_batch(10, 'off')",
        "faster",
    )
    assert [row[end] for end in ("low", "ratio", "high")] == pytest.approx([0.5] * 3, rel=0.05)
    assert "memory" in row["measures"] and checkout.snapshot() == before
    text = (project.path / ".asv/reports/latest.md").read_text()
    title, _, _, last = (line for line in text.splitlines() if line.startswith("|"))
    assert title.startswith(r"| `size` | `option=off` | `option=a\|$b^$` | Change")
    assert last.startswith("| `1000` | 30.0ms | 15.0ms | 2.00x faster | ")
    assert last.endswith(" faster | 33,333 to 66,667 frames/s |")
    assert (
        f"{checkout.first[:8]} <main>` with uncommitted" in text and str(project.path) not in text
    )
    with open(report["plot"], "rb") as plot:
        assert plot.read(4) == b"\x89PNG"


def test_memory_tells_peaks_apart_and_a_variant_that_skips_is_named(project, scratch):
    output = project.run("torchrl-asv", "versus", "main", "-b", "Hold", "--over", "megabytes")
    small, absent = project.report()["rows"]
    memory = small["measures"]["memory"]
    assert memory["verdict"] == "faster" and memory["base"] - memory["head"] > 2**20
    assert absent["verdict"] == "skipped" and "the variant skips: no such size" in output
    assert "| memory " in output and project.report()["plot"] is None


def test_a_variant_that_fails_is_no_answer(project, scratch):
    output = project.run("torchrl-asv", "versus", "-b", "Wrong", "--over", "param1", status=2)
    assert "1 case failed" in output and "`per_call` is `('frames', 'frames')`" in output


def test_one_commit_twice_points_to_versus(project, scratch):
    assert "torchrl-asv versus" in project.refused("continuous", "main", "main", "-b", "extra")
