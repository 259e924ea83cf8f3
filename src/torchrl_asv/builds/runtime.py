"""The benchmark environment: one virtualenv with torch and the simulators, under every Build."""

import os
import re
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from ..support.errors import Error
from ..support.hashing import digest
from ..support.processes import CommandError, clean_environ, run_logged
from . import guard
from .interpreter import Interpreter

# Each simulator's distribution, and how an error names its absence.
SIMULATORS = {
    "dm_control": r"dm[_-]control",
    "mujoco": "mujoco",
    "gymnasium": r"gym(nasium)?",
    "ale_py": r"ale[_-]py",
    "pillow": "PIL",
}


def pins() -> dict[str, str]:
    lines = Path(__file__).with_name("requirements.txt").read_text().splitlines()
    pairs = (line.split("==") for line in lines if line and not line.startswith("#"))
    return {canonicalize_name(name): version for name, version in pairs}


@dataclass(frozen=True)
class Runtime:
    folder: Path
    logs: Path
    # The config's `env` matrix entry, which builds see too.
    build_variables: Mapping[str, str] = field(default_factory=dict)
    # The user's own environment, where this one only adds to it.
    own: Interpreter | None = None
    device: str = "cpu"
    # The environment that holds torch, where this one only adds packages of the matrix to it.
    base: "Runtime | None" = None
    # Whether it is for commits that are older than much of what the suite uses.
    of_the_past: bool = False

    @property
    def bottom(self) -> "Runtime":
        """The environment of ours that holds the build tools."""
        return self.base or self

    @property
    def platform(self) -> str:
        """The Python, system and architecture that its compiled packages fit."""
        return f"{self.site_packages.parent.name} {sysconfig.get_platform()}"

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("lib/python*/site-packages"))

    def environ(self) -> dict[str, str]:
        environ = clean_environ() | dict(self.build_variables)
        programs = [self.python]
        if self.own:
            programs.append(self.own.program)
        if self.base:
            programs.append(self.base.python)
        folders = [*(str(program.parent) for program in programs), environ.get("PATH", "")]
        environ["PATH"] = os.pathsep.join(folders)
        return environ

    def version(self, distribution: str) -> str:
        """The installed version, which says more than its pin: 2.13.0+cpu."""
        if found := next(self.site_packages.glob(f"{distribution}-*.dist-info"), None):
            return found.stem.partition("-")[2]
        if self.base:
            return self.base.version(distribution)
        theirs = self.own.versions if self.own else {}
        return theirs.get(canonicalize_name(distribution), "absent")

    def missed_simulator(self, output: str) -> str | None:
        """The simulator that the environment lacks, if that is what a failure complains of."""
        for name, word in SIMULATORS.items():
            complaint = rf"No module named '{word}|\b{word}\b.*not (be )?(found|installed|imported)"
            if re.search(complaint, output) and self.version(name) == "absent":
                return name
        return None

    @property
    def has_cuda(self) -> bool:
        return bool(re.search(r"^cuda\b.*= *['\"]", self._torch_facts(), re.MULTILINE))

    @property
    def torch_folder(self) -> Path:
        return self.own.torch_folder if self.own else self.bottom.site_packages / "torch"

    def _torch_facts(self) -> str:
        torch = self.torch_folder / "version.py"
        return torch.read_text() if torch.exists() else ""

    def identity(self) -> str:
        """Changes whenever an extension compiled here might differ."""
        return digest(
            str(self.python.resolve()),
            self.platform,
            self._torch_facts(),
            [self.version(name) for name in ("torch", "pybind11", "setuptools", "numpy")],
        )

    def install_guard(self) -> None:
        files = {
            f"{guard.MODULE}.py": Path(guard.__file__).read_text(),
            f"{guard.MODULE}.pth": f"import {guard.MODULE}\n",
        }
        for name, text in files.items():
            path = self.site_packages / name
            if not path.exists() or path.read_text() != text:
                path.write_text(text)

    def build_wheel(self, source: Path, log: Path, environ: Mapping[str, str]) -> Path:
        """Build against the environment's own torch, installing nothing."""
        output = source.with_name("wheel")
        command = [str(self.python), "-m", "pip", "wheel", "--verbose", "--no-deps", "--no-index"]
        command += ["--no-build-isolation", "--no-cache-dir", "--wheel-dir", str(output)]
        run_logged([*command, source], log, cwd=source.parent, env=environ)
        return next(output.glob("*.whl"))

    def require_gpu(self) -> None:
        probe = "import sys, torch; sys.exit(not torch.cuda.is_available())"
        try:
            log = self.logs / "gpu.log"
            run_logged([self.python, "-c", probe], log, cwd=self.folder, env=self.environ())
        except CommandError:
            raise Error(
                f"TORCHRL_ASV_DEVICE is cuda, but torch {self.version('torch')} sees no GPU."
                " Unset it, or use a machine with a GPU and a CUDA build of torch."
            ) from None
