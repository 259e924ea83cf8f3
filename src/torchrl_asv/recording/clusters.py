"""Where a backfill's jobs run: in a local process, or through submitit as Slurm job arrays."""

import contextlib
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..support.atomic import replace_text
from ..support.clock import clock
from ..support.console import count, duration, say
from ..support.errors import Error
from ..support.processes import cause_in, ending_with_us
from .job import TIME_IS_UP, Job

JOB_NAME = "torchrl-asv"
# Slurm's default limit is 1,001.
LARGEST_ARRAY = 1000
# How sbatch refuses an array that is beyond MaxSubmitJobs or MaxArraySize.
TOO_MANY_JOBS = re.compile(r"(Max|Grp)SubmitJob|Invalid job array specification")
# The waits after which a failing squeue is asked again.
SQUEUE_WAITS = (5, 10, 20, 40, 80, 160, 320)

# The names of the cases to measure, by commit.
Work = Mapping[str, list[str]]


@dataclass(frozen=True)
class Options:
    slurm: bool = False
    partition: str | None = None
    account: str | None = None
    minutes: int = 120
    gpus: int = 0
    cpus: int = 4
    memory_gb: int = 8
    parallel: int = 16

    def __post_init__(self) -> None:
        if min(self.minutes, self.cpus, self.memory_gb, self.parallel) < 1 or self.gpus < 0:
            raise Error(
                "--time, --cpus, --memory and --parallel must be 1 or more, and --gpus 0 or more."
            )


class Local:
    """One job at a time, which uses every free core itself and ends with this command."""

    room, poll_seconds = 1, 0.1

    def __init__(self, folder: Path, options: Options) -> None:
        self._folder = folder
        self._seconds = 60 * options.minutes
        self._job: tuple[str, subprocess.Popen[bytes], float] | None = None
        self._stack = contextlib.ExitStack()

    def submit(self, job: Job, work: Work) -> list[str]:
        """Start the one commit's job, and return that commit."""
        ((commit, names),) = work.items()
        with (self._folder / f"{commit[:12]}.log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", Job.__module__],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._stack.enter_context(ending_with_us(process))
        self._job = commit, process, clock.now() + self._seconds
        assert process.stdin
        with process.stdin as order:
            pickle.dump((job, commit, names), order)
        return [commit]

    def running(self) -> set[str]:
        if not self._job:
            return set()
        commit, process, deadline = self._job
        if process.poll() is not None:
            self.leave()
            return set()
        if clock.now() > deadline:
            process.send_signal(TIME_IS_UP)
        return {commit}

    def leave(self) -> bool:
        """End the job. Returns whether jobs go on, which is never."""
        self._stack.close()
        self._job = None
        return False


class Slurm:
    """Its jobs outlive the command, so their ids are kept in a file."""

    poll_seconds = 5

    def __init__(self, folder: Path, options: Options) -> None:
        if not shutil.which("sbatch"):
            raise Error(
                "Slurm's sbatch is not on the path. Use a login node, or leave out its options."
            )
        # How many jobs may be queued at once. It shrinks to what the cluster accepts.
        self.room = LARGEST_ARRAY
        self._executor = _submitit().SlurmExecutor(folder)
        chosen = {
            "partition": options.partition,
            "account": options.account,
            "gpus_per_node": options.gpus,
        }
        self._executor.update_parameters(
            job_name=JOB_NAME,
            time=options.minutes,
            cpus_per_task=options.cpus,
            mem=f"{options.memory_gb}G",
            array_parallelism=options.parallel,
            **{name: value for name, value in chosen.items() if value},
        )
        self._file = folder / "submitted.json"
        self._commits = json.loads(self._file.read_bytes()) if self._file.exists() else {}

    def submit(self, job: Job, work: Work) -> list[str]:
        """Submit as many of the commits as the cluster takes, and return those."""
        commits = list(work)
        while commits:
            try:
                jobs = self._executor.map_array(job, commits, [work[commit] for commit in commits])
            except _submitit().core.utils.FailedJobError as error:
                if not TOO_MANY_JOBS.search(str(error)):
                    raise Error(f"Slurm refused the jobs. Check the options: {error}") from None
                commits = commits[: len(commits) // 2]
                self.room = len(self._commits) + len(commits)
                if not self.room:
                    raise Error(
                        f"Slurm takes no further job of yours. Run again when some end: {error}"
                    ) from None
            else:
                self._commits |= dict(zip((each.job_id for each in jobs), commits, strict=True))
                replace_text(self._file, json.dumps(self._commits))
                say(f"Submitted {count(len(jobs), 'job')} as {jobs[0].job_id.partition('_')[0]}")
                break
        return commits

    def running(self) -> set[str]:
        if self._commits:
            queued = _queued()
            self._commits = {job: commit for job, commit in self._commits.items() if job in queued}
        return set(self._commits.values())

    def leave(self) -> bool:
        """Returns whether jobs go on."""
        if self._commits:
            say(
                "The jobs go on, and the same command collects their results."
                f" To end them: scancel --me --name={JOB_NAME}"
            )
        return bool(self._commits)


def _queued() -> set[str]:
    """The ids of our unfinished jobs, by squeue, which unlike sacct needs no accounting."""
    command = ["squeue", "--all", "--noheader", "--array", f"--name={JOB_NAME}", "--format=%i"]
    unfiltered = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
    for wait in (*SQUEUE_WAITS, None):
        listed = subprocess.run(command, env=unfiltered, capture_output=True, text=True)
        if not listed.returncode:
            return set(listed.stdout.split())
        if wait:
            say(f"squeue failed, and is asked again in {wait} s: {cause_in(listed.stderr)}")
            time.sleep(wait)
    raise Error(
        f"squeue has failed for {duration(sum(SQUEUE_WAITS))}: {cause_in(listed.stderr)}."
        " Run again when Slurm answers."
    )


def _submitit() -> Any:
    try:
        import submitit
    except ImportError:
        raise Error("Slurm needs submitit. Install it here: pip install submitit") from None
    return submitit
