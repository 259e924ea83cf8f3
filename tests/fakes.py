"""A tiny stand-in for TorchRL, its tensordict wheels, and a project that benchmarks it."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
import zipfile
from pathlib import Path

import forked
import psutil

from torchrl_asv.builds import pairing
from torchrl_asv.project import config

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
DAY = "2025-02-03"

SETUP = """
import os, subprocess
from pathlib import Path
from setuptools import Extension, setup

sha = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True)[:7]
version = Path("version.txt").read_text().strip() + "+g" + sha
Path("torchrl/version.py").write_text(f"__version__ = {version!r}")
flags = ["-DFLAG=" + os.environ.get("FAKE_FLAG", "0")]
extension = Extension("torchrl._torchrl", ["torchrl/csrc/ext.cpp"], extra_compile_args=flags)
setup(name="torchrl", version=version, packages=["torchrl", "benchmarks"], ext_modules=[extension],
      install_requires=["tensordict>=0.7.0"])
"""
EXTENSION = """
#include <Python.h>
#ifndef EXTRA
#define EXTRA 0
#endif
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_torchrl"};
PyMODINIT_FUNC PyInit__torchrl() {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "NUMBER", 1 + FLAG + EXTRA);
  return module;
}
"""
SOURCES = {
    "setup.py": SETUP,
    "version.txt": "0.7.0\n",
    "README.md": "A stand-in.\n",
    "torchrl/__init__.py": "import tensordict\nfrom .work import *\n",
    "torchrl/work.py": "VALUE = 1\n",
    "torchrl/csrc/ext.cpp": EXTENSION,
    "benchmarks/__init__.py": "raise ImportError('the wrong benchmarks package')\n",
}
TENSORDICTS = ["0.6.2", "0.7.0", "0.7.2", "0.8.0", "2025.1.30", "2025.2.1", "2025.2.5", "2025.3.1"]


def write(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))


def make_wheel(folder, project, version, files, requires=(), day=(2025, 1, 1)):
    name = f"{project}_nightly" if version.startswith("20") else project
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = files | {
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {need}\n" for need in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(zipfile.ZipInfo(path, (*day, 12, 0, 0)), text)


class Checkout:
    def __init__(self, path, tensordict=None):
        """Naming a `tensordict` spares each command a question to pip."""
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch=main")
        self.first = self.commit(SOURCES | ({pairing.RECORD: tensordict} if tensordict else {}))

    def git(self, *arguments, date=DAY):
        facts = {"NAME": "test", "EMAIL": "test@example.invalid", "DATE": f"{date}T12:00:00Z"}
        env = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in facts.items()}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "PATH": os.environ["PATH"]}
        command = ["git", "-C", self.path, *arguments]
        return subprocess.run(
            command, env=env, capture_output=True, text=True, check=True
        ).stdout.strip()

    def commit(self, files, date=None):
        """From a commit with a `date` on, the date decides which tensordict goes with it."""
        if date:
            (self.path / pairing.RECORD).unlink(missing_ok=True)
        write(self.path, files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", f"Change {', '.join(files)}", date=date or DAY)
        return self.git("rev-parse", "HEAD")

    def snapshot(self):
        """Every byte of it, git's own files included."""
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}


class Project:
    """A folder with an asv.conf.json, driven through the real commands."""

    def __init__(self, path, variables, links):
        self.path = path
        self.variables = variables
        (path / ".asv").mkdir(parents=True)
        for name, target in links.items():
            target.mkdir(parents=True, exist_ok=True)
            (path / ".asv" / name).symlink_to(target)

    def configure(self, repo, benchmark_dir="benchmarks", **changes):
        contents = config.contents(str(repo), benchmark_dir) | changes
        (self.path / config.NAME).write_text(json.dumps(contents))

    def suite(self, **modules):
        files = {f"{name}.py": text for name, text in modules.items()}
        write(self.path / "benchmarks", {"__init__.py": ""} | files)

    def environ(self, variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TORCHRL_")}
        return inherited | self.variables | {k: str(v) for k, v in variables.items()}

    def start(self, program, *arguments, **variables):
        return subprocess.Popen(
            [BIN / program, *arguments],
            cwd=self.path,
            env=self.environ(variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def run(self, program, *arguments, status=0, **variables):
        if forked.can_run(program, variables):
            code, output = forked.run(program, arguments, self.path, self.environ(variables))
        else:
            process = self.start(program, *arguments, **variables)
            output, code = process.communicate()[0], process.returncode
        assert code in (status if isinstance(status, tuple) else [status]), output
        return output

    def json(self, *arguments, status=0):
        """What `torchrl-asv ... --json` prints. Its standard output may hold nothing else."""
        with tempfile.NamedTemporaryFile("r") as errors:
            words = [*arguments, "--json"]
            code, output = forked.run(
                "torchrl-asv", words, self.path, self.environ({}), errors.name
            )
            assert code == status, errors.read()
        return json.loads(output)

    def asv(self, *arguments, **options):
        return self.run("asv", *arguments, **options)

    def refused(self, *arguments, **variables):
        output = self.asv(*arguments, status=2, **variables)
        assert "Traceback" not in output
        return output

    def report(self):
        return json.loads((self.path / ".asv/reports/latest.json").read_text())

    def stored(self, commit):
        (path,) = self.path.glob(f".asv/results/*/{commit[:8]}-*.json")
        return json.loads(path.read_text())

    def results(self, commit, column="result"):
        stored = self.stored(commit)
        rows = stored["results"].items()
        return {
            k: dict(zip(stored["result_columns"], v, strict=False)).get(column) for k, v in rows
        }


def eventually(condition):
    """Wait for another process. The limit only keeps a failure from hanging the tests."""
    until = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < until
        time.sleep(0.05)
    return result


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
