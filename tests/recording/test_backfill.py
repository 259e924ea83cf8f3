"""`torchrl-asv backfill`, here and on a stand-in for Slurm."""

import signal
import subprocess

import psutil
import pytest
import slurm_stand_in
from fakes import eventually, is_running

from torchrl_asv.recording import clusters
from torchrl_asv.recording.planning import coarse_first
from torchrl_asv.support.errors import Error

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


@pytest.fixture
def waiting(project, tmp_path):
    """A backfill whose job is in a case, and that job."""
    started = tmp_path / "started"
    project.suite(
        basic=f"import os, time\ndef track_it(): os.mkdir({str(started)!r}), time.sleep(600)"
    )
    process = project.start("torchrl-asv", "backfill", "main", "--time=1", CUDA_VISIBLE_DEVICES=3)
    eventually(started.exists)
    children = psutil.Process(process.pid).children()
    return process, next(
        child for child in children if "recording.job" in " ".join(child.cmdline())
    )


def test_a_local_job_sees_the_gpu_and_ends_with_its_driver(project, waiting):
    process, job = waiting
    assert job.environ()["CUDA_VISIBLE_DEVICES"] == "3"
    descendants = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    process.kill()
    process.communicate()
    eventually(lambda: not any(map(is_running, descendants)))
    assert list(project.path.glob(".asv/cache/jobs/.*"))
    project.asv("setup")
    assert not list(project.path.glob(".asv/cache/jobs/.*"))


def test_a_job_that_reaches_its_limit_names_the_option_once(project, waiting):
    process, job = waiting
    job.send_signal(signal.SIGUSR2)  # Slurm's warning
    output, _ = process.communicate()
    assert process.returncode == 2 and "not stored within --time=1" in output
    (log,) = project.path.glob(".asv/backfill/*/*.log")
    assert log.read_text().count("--time=1") == 1 and "fault" not in log.read_text()


def test_slurm_without_a_network_or_pairing_files_in_a_short_hidden_queue(
    project, checkout, tmp_path
):
    """The last commit does not import with the tensordict of its date."""
    basic = "import tensordict, torchrl\ndef track_it(): return torchrl.VALUE"
    project.suite(basic=basic)
    picky = "import tensordict\nassert tensordict.V != '2025.3.1'\nVALUE = 7"
    sources = {"2025-01-31": "VALUE = 5", "2025-02-06": "VALUE = 6", "2025-03-02": picky}
    sources["2025-02-07"] = "VALUE = 8"
    commits = [checkout.commit({"torchrl/work.py": text}, day) for day, text in sources.items()]
    variables = slurm_stand_in.install(tmp_path / "slurm", limit=2)
    script = "from torchrl_asv import cli; from torchrl_asv.recording import clusters;"
    script += "clusters.Slurm.poll_seconds = 0.2; exit(cli.main())"
    arguments = ("-c", script, "backfill", "main~4..main", "--slurm")
    output = project.run("python", *arguments, SQUEUE_STATES="PD", **variables)
    assert [project.results(commit)["basic.track_it"] for commit in commits] == [[5], [6], [7], [8]]
    paired = [project.stored(commit)["torchrl_asv"]["tensordict"] for commit in commits]
    assert paired == ["nightly-2025.1.30", *["nightly-2025.2.5"] * 3]
    assert output.count("Stored") == 4 and not list(project.path.glob(".asv/cache/reserved/*"))


def test_a_failing_squeue_is_asked_less_and_less_often_and_then_is_an_error(monkeypatch):
    failed = subprocess.CompletedProcess([], 1, "", "slurm_load_jobs error: Socket timed out")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: failed)
    monkeypatch.setattr("time.sleep", (waits := []).append)
    with pytest.raises(Error, match="Socket timed out"):
        clusters._queued()
    assert waits == [5 * 2**n for n in range(7)]
