"""`torchrl-asv backfill`, on submitit's local executor."""

import pytest

from torchrl_asv.commands.backfill import coarse_first

SUITE = """
import os, pathlib, signal, psutil, torchrl
class Work:
    now = 0.0
    def timer(self): return self.now
    def setup(self):
        mark = pathlib.Path(os.environ["HOME"], "preempted")
        if torchrl.VALUE == 2 and not mark.exists():
            mark.touch()
            psutil.Process().parents()[2].terminate()  # past the server and the zygote: the job
            signal.pause()
    def time_call(self): self.now += 0.001 * torchrl.VALUE * float(os.environ["DRIFT"])
"""


def test_coarse_commits_come_first():
    assert coarse_first(range(9)) == [8, 0, 4, 2, 6, 1, 3, 5, 7]
    assert (coarse_first([]), coarse_first("a")) == ([], ["a"])


def test_a_preempted_job_is_repeated_and_a_second_run_resumes(project, checkout, tmp_path):
    project.suite(basic=SUITE)
    commits = [
        checkout.first,
        *(checkout.commit({"torchrl/work.py": f"VALUE = {n}"}) for n in (2, 3)),
    ]
    project.run("torchrl-asv", "backfill", "main~2..main", DRIFT=1)
    assert (tmp_path / "preempted").exists()
    output = project.run("torchrl-asv", "backfill", "main", DRIFT=7)
    assert output.count("Stored") == 1
    stored = [project.results(commit)["basic.Work.time_call"][0] for commit in commits]
    assert stored == pytest.approx([0.001, 0.002, 0.003])


def test_bad_options_are_named(project):
    assert "--time" in project.run("torchrl-asv", "backfill", "main", "--time=0", status=2)
    assert "no revision" in project.run("torchrl-asv", "backfill", "mian~1..main", status=2)
