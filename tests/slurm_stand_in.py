"""sbatch, srun and squeue of a cluster whose nodes have no network and whose partition is hidden.

The file runs as each of the three. Its state is in the folder that SLURM_STAND_IN names, where
`limit` holds MaxSubmitJobs.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

REFUSAL = """sbatch: error: AssocMaxSubmitJobLimit
sbatch: error: Batch job submission failed: Job violates accounting/QOS policy"""


def install(folder, limit):
    """Returns the variables that put it on the path."""
    (folder / "queue").mkdir(parents=True)
    (folder / "limit").write_text(str(limit))
    for name in ("sbatch", "srun", "squeue"):
        command = shlex.join([sys.executable, "-S", __file__, name])
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "SLURM_STAND_IN": folder}


def sbatch(state, script):
    array = re.search(r"#SBATCH --array=0-(\d+)", Path(script).read_text())
    tasks = range(int(array[1]) + 1 if array else 1)
    if len(list(state.glob("queue/*"))) + len(tasks) > int((state / "limit").read_text()):
        sys.exit(REFUSAL)
    number = str(100 + len(list(state.glob("*.sh"))))
    (copy := state / f"{number}.sh").write_bytes(Path(script).read_bytes())
    for task in tasks:
        variables = {"SLURM_JOB_ID": number, "PIP_FIND_LINKS": os.devnull}
        if array:
            variables |= {"SLURM_ARRAY_JOB_ID": number, "SLURM_ARRAY_TASK_ID": str(task)}
        (entry := state / "queue" / (f"{number}_{task}" if array else number)).touch()
        with (state / "jobs.log").open("a") as log:
            command = ["/bin/sh", "-c", '/bin/bash "$0"; rm "$1"', copy, entry]
            subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log)
    print(f"Submitted batch job {number}")


def srun(_, *words):
    os.execv(sys.executable, words[words.index(sys.executable) :])


def squeue(state, *options):
    if "--all" in options and not any(name.startswith("SQUEUE_") for name in os.environ):
        print(*(entry.name for entry in state.glob("queue/*")), sep="\n")


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(os.environ["SLURM_STAND_IN"]), *sys.argv[2:])
