"""Costs beside a loop's time, on the stand-in, whose case keeps its own clock."""

import shlex
import shutil

import pytest

from torchrl_asv.github import comment

WORK = """
import gc, time
SEEN = []
NOW = [0.0]
class Buffer:
    def __init__(self):
        {init}
    def sample(self):
        NOW[0] += 0.001
        {sample}
"""
SUITE = """
import torchrl
class Sample:
    def timer(self): return torchrl.NOW[0]
    def setup(self): self.buffer = torchrl.Buffer()
    def time_sample(self): self.buffer.sample()
"""
CASE = "basic.Sample.time_sample"
CYCLE = "held = [bytes(100_000)]; held.append(held)"


@pytest.fixture
def compare(project, checkout):
    project.suite(basic=SUITE)
    checkout.commit({"torchrl/work.py": WORK.format(init="pass", sample="pass")})

    def compared(status, init="pass", sample="pass", trailer="", **variables):
        checkout.commit({"torchrl/work.py": WORK.format(init=init, sample=sample)})
        checkout.git("commit", "--amend", "-m", f"Edit\n\n{trailer}")
        output = project.asv("continuous", "main~1", "main", status=status, **variables)
        (row,) = project.report()["cases"]
        return output, row

    return compared


def test_a_harmless_edit_shows_its_measures_in_the_json_alone(compare):
    output, row = compare(0, sample="_ = 1")
    assert {"setup", "import", "memory", "page_faults", "garbage", "threads"} <= {*row["measures"]}
    assert all(found["verdict"] != "slower" for found in row["measures"].values())
    assert "Costs more" not in output


def test_cyclic_garbage_fails_is_sized_and_its_command_finds_the_commit(project, checkout, compare):
    output, row = compare(1, sample=CYCLE)
    head = checkout.git("rev-parse", "main")
    garbage = row["measures"]["garbage"]
    assert (row["verdict"], garbage["verdict"], garbage["unit"]) == ("same", "slower", "bytes")
    assert garbage["head"] - garbage["base"] == pytest.approx(100_000, rel=0.02)
    assert project.report()["summary"].startswith(f"Regression: in `{CASE}`, a call leaves 100k")
    assert "A call leaves 100k more" in output
    posted = comment.checked(project.path / ".asv/reports/latest.json", head, "owner/rl")
    assert posted.exit_status == 1 and "A call leaves 100k" in comment.body(posted, "", head, "")
    (command,) = (line for line in output.splitlines() if "MEASURE=garbage" in line)
    project.asv(*shlex.split(command.partition(" asv ")[2]), TORCHRL_ASV_MEASURE="garbage")
    found = project.report()
    assert found["measure"] == "garbage"
    assert found["culprits"][0]["commits"] == [head]


@pytest.mark.parametrize(("percent", "status"), [(10, 1), (100_000, 0)])
def test_a_trailer_accepts_a_measure_up_to_its_size(compare, percent, status):
    trailer = f"Accepted-Slowdown: Sample up to {percent}%: it keeps a log"
    output, row = compare(status, sample=CYCLE, trailer=trailer)
    assert row["measures"]["garbage"]["accepted"] == (status == 0)
    assert "it keeps a log" in output


def test_a_constructor_is_seen_in_setup_and_is_not_covered(project, compare):
    output, row = compare(1, init="time.sleep(0.5)", TORCHRL_ASV_SET="affected")
    assert row["measures"]["setup"]["verdict"] == "slower"
    assert row["measures"]["setup"]["head"] > row["measures"]["setup"]["base"]
    report = project.report()
    assert report["set_up_only"] == report["unreached"] == ["torchrl/work.py::Buffer.__init__"]
    assert "Buffer.__init__ adds" in output
    assert project.json("affected", "main~1", "main")["set_up_only"] == report["set_up_only"]
    assert project.json("coverage", "--edits", "main~1..main")["set_up_only"] == report["unreached"]


def test_a_harmless_constructor_says_what_would_have_shown(compare):
    output, _ = compare(0, init="self.size = 1", TORCHRL_ASV_SET="affected")
    assert "ran only in setup" in output and "more in `setup` would have shown" in output


@pytest.mark.parametrize(
    ("sample", "measure", "cause"),
    [
        # Its clock moves by what a collection has to walk.
        (
            "gc.collect(0); NOW[0] += 0.01 * (gc.get_freeze_count() == 0); "
            "NOW.append(0); len(NOW) > 3 and (gc.collect(), NOW.__delitem__(slice(1, None)))",
            "full_heap",
            "torchrl.work.Buffer.sample calls gc.collect",
        ),
        ("SEEN.append(1); NOW[0] += 0.001 * (len(SEEN) > 50_000)", "aged", "SEEN grows by 1"),
    ],
)
def test_a_witness_brings_the_conditions_that_show_its_cost(compare, sample, measure, cause):
    output, row = compare(1, sample=sample)
    assert (row["verdict"], row["measures"][measure]["verdict"]) == ("same", "slower")
    assert cause in output


def test_a_measure_that_got_better_is_shown(project, checkout, compare):
    checkout.commit({"torchrl/work.py": WORK.format(init="pass", sample=CYCLE)})
    output, row = compare(0)
    assert row["measures"]["garbage"]["verdict"] == "faster"
    assert project.report()["summary"].startswith(f"Improvement: `garbage` of `{CASE}` goes from")
    assert "`garbage` gets better" in output


def test_a_merge_of_shards_keeps_a_worse_measure(project, compare, tmp_path):
    compare(1, sample=CYCLE, TORCHRL_ASV_SHARD="1/1")
    shard = shutil.copy(project.path / ".asv/reports/latest.json", tmp_path)
    assert "A call leaves 100k more" in project.run("torchrl-asv", "merge", shard, status=1)


def test_a_container_that_grows_is_not_blamed_for_a_call_that_is_slower_anyway(compare):
    output, row = compare(1, sample="SEEN.append(1); NOW[0] += 0.001")
    aged = row["measures"]["aged"]
    assert (row["verdict"], aged["follows_time"]) == ("slower", True)
    assert "After long use" not in output
