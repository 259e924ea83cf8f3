"""Trouble from outside ends in exit 2, with its cause and its remedy."""

import errno
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from fakes import BIN, write

from torchrl_asv.support.program import run_program

INTERRUPTING = """
import signal, sys
class Finder:
    def find_spec(self, name, *_):
        if name == "{}":
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Finder())
"""


@pytest.mark.parametrize(
    ("command", "module"),
    [
        ("asv run", "torchrl_asv.plugin.help"),
        ("asv run", "torchrl_asv.project.project"),
        ("torchrl-asv list", "torchrl_asv.cli"),
        ("torchrl-asv list", "asv.config"),
    ],
)
def test_ctrl_c_during_the_imports(tmp_path, command, module):
    write(tmp_path, {"sitecustomize.py": INTERRUPTING.format(module)})
    program, *arguments = command.split()
    done = subprocess.run(
        [BIN / program, *arguments],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (2, f"{program}: Interrupted.\n")


@pytest.mark.parametrize(
    ("error", "free", "message"),
    [
        (
            OSError(errno.ENOSPC, "No space left on device"),
            0,
            "No space left on device. The disk that holds {}/.asv is full. Free some space",
        ),
        (shutil.Error("a copy failed"), 0, "a copy failed. The disk that holds {}/.asv is full."),
        (OSError(errno.EDQUOT, "Over quota", "a.json"), 2**40, "Over quota: a.json. Free some"),
        (OSError(errno.EACCES, "Denied", "a.json"), 2**40, "Denied: a.json. Correct the perm"),
    ],
)
def test_a_fault_of_the_disk(tmp_path, monkeypatch, capsys, error, free, message):
    def main():
        raise error

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    assert run_program("asv", main) == 2
    assert capsys.readouterr().err.startswith(f"asv: {message.format(tmp_path)}")
