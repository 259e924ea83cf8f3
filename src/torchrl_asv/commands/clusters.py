"""Where a backfill's jobs run, through submitit: in a local process, or as a Slurm job array."""

import json
import shutil
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..support.atomic import replace_text
from ..support.console import count, say
from ..support.errors import Error

JOB_NAME = "torchrl-asv"
# Slurm's default limit is 1,001.
LARGEST_ARRAY = 1000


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


class Local:
    """One job at a time, which uses every free core itself."""

    room, poll_seconds = 1, 0.5

    def __init__(self, folder: Path, options: Options) -> None:
        self._executor = _submitit().LocalExecutor(folder)
        self._executor.update_parameters(timeout_min=options.minutes)
        self._jobs: dict[str, Any] = {}

    def submit(self, job: Callable[..., object], work: Mapping[str, list[str]]) -> None:
        self._jobs |= {commit: self._executor.submit(job, commit, work[commit]) for commit in work}

    def running(self) -> set[str]:
        return {commit for commit, job in self._jobs.items() if not job.done()}

    def leave(self) -> None:
        for commit in self.running():
            self._jobs[commit].cancel()


class Slurm:
    """Its jobs outlive the command, so their ids are kept in a file."""

    room, poll_seconds = LARGEST_ARRAY, 5

    def __init__(self, folder: Path, options: Options) -> None:
        if not shutil.which("sbatch"):
            raise Error(
                "Slurm's sbatch is not on the path. Use a login node, or leave out its options."
            )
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

    def submit(self, job: Callable[..., object], work: Mapping[str, list[str]]) -> None:
        try:
            jobs = self._executor.map_array(job, list(work), list(work.values()))
        except _submitit().core.utils.FailedJobError as error:
            raise Error(f"Slurm refused the jobs. Check the options: {error}") from None
        self._commits |= {each.job_id: commit for each, commit in zip(jobs, work, strict=True)}
        replace_text(self._file, json.dumps(self._commits))
        say(f"Submitted {count(len(jobs), 'job')} as {jobs[0].job_id.partition('_')[0]}")

    def running(self) -> set[str]:
        """By squeue, which unlike sacct needs no accounting. While it fails, nothing has ended."""
        command = ["squeue", "--noheader", "--array", f"--name={JOB_NAME}", "--format=%i"]
        listed = subprocess.run(command, capture_output=True, text=True)
        if not listed.returncode:
            self._commits = {i: c for i, c in self._commits.items() if i in listed.stdout.split()}
        return set(self._commits.values())

    def leave(self) -> None:
        if self._commits:
            say(
                "The jobs go on, and the same command collects their results."
                f" To end them: scancel --me --name={JOB_NAME}"
            )


def _submitit() -> Any:
    try:
        import submitit
    except ImportError:
        raise Error("backfill needs submitit. Install it here: pip install submitit") from None
    return submitit
