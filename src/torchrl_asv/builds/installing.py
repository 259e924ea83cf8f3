"""Fills a new benchmark environment with its packages."""

import platform
import re
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.utils import canonicalize_name

from ..support.console import say
from ..support.errors import Error, MachineError
from ..support.offline import ADVICE
from ..support.processes import CommandError, run_logged
from .interpreter import Interpreter
from .runtime import Runtime, pins

# Without one of these, the cases that need it skip. The others serve only them.
OPTIONAL = (
    "ale-py",
    "dm-control",
    "dm-env",
    "dm-tree",
    "glfw",
    "gymnasium",
    "lxml",
    "mujoco",
    "mujoco-core",
    "pillow",
    "pyopengl",
)
# Over the user's own environment: what is always ours, and what is added where that lacks it.
TOOLS = (
    "asv-runner",
    "packaging",
    "pybind11",
    "pympler",
    "setuptools",
    "setuptools-scm",
    "vcs-versioning",
    "wheel",
)
IMPORTED = (
    "cloudpickle",
    "hoptorch",
    "importlib-metadata",
    "lazy-importer",
    "numpy",
    "orjson",
    "psutil",
    "pyvers",
    "tqdm",
    "zipp",
)
# Where one of these has no wheel, the machine's own program will do.
PROGRAMS = ("cmake", "ninja")
# As pip and uv word a version that is not to be had, and an index that they could not ask.
UNMATCHED = re.compile(
    r"(?:No matching distribution found for|Cannot install|you\s+require)\s+([\w.-]+)"
)
UNREACHED = re.compile(r"Retrying \(|network\s+was\s+disabled")
# It is read before the guard's, which then comes first among the finders.
LINK = "_0_own_environment.pth"


def install(runtime: Runtime, requirements: Mapping[str, str], pinned: Mapping[str, str]) -> None:
    """Exactly the pins. Only torch and the user's additions bring dependencies."""
    lines = {name: _line(name, version) for name, version in requirements.items()}
    (runtime.folder / "constraints.txt").write_text("\n".join(lines[name] for name in pinned))
    resolved = [n for n in lines if n == "torch" or requirements[n] != pinned.get(n)]
    with ThreadPoolExecutor(1) as beside:
        others = beside.submit(_exactly, runtime, {n: lines[n] for n in lines if n not in resolved})
        if runtime.environ().get("UV_TORCH_BACKEND") and (uv := shutil.which("uv")):
            command = [uv, "pip", "install", "--python", str(runtime.python), "--no-deps"]
            _run(runtime, [*command, lines["torch"]], "torch")
        else:
            _pip(runtime, "torch", "--no-deps", lines["torch"])
        others.result()
    _pip(runtime, "dependencies", "-c", "constraints.txt", *(lines[name] for name in resolved))


def lacked_by(own: Interpreter) -> list[str]:
    """The pinned packages that go over it."""
    return [*TOOLS, *PROGRAMS, *(name for name in IMPORTED if name not in own.versions)]


def overlay(runtime: Runtime, additions: Mapping[str, str]) -> None:
    """What the user's environment lacks goes into ours, which then sees theirs behind it.

    Bytecode goes into ours too.
    """
    assert runtime.own
    versions = {name: pins()[name] for name in lacked_by(runtime.own)} | dict(additions)
    _exactly(runtime, {name: _line(name, version) for name, version in versions.items()})
    lines = [f"import site; site.addsitedir({folder!a})\n" for folder in runtime.own.site_folders]
    bytecode = f"import sys; sys.pycache_prefix = {str(runtime.folder / 'bytecode')!a}\n"
    (runtime.site_packages / LINK).write_text("".join([bytecode, *lines]))


def layer(runtime: Runtime, additions: Mapping[str, str], base_packages: Path) -> None:
    """Further packages and what they need, in an environment that sees its base's behind it."""
    (runtime.site_packages / LINK).write_text(
        f"import site; site.addsitedir({str(base_packages)!a})\n"
    )
    assert runtime.base
    constraints = str(runtime.base.folder / "constraints.txt")
    lines = [_line(name, version) for name, version in additions.items()]
    _pip(runtime, "additions", "-c", constraints, *lines)


def _line(name: str, version: str) -> str:
    return f"{name}=={version}" if version[:1].isdigit() else f"{name}{version}"


def _exactly(runtime: Runtime, lines: dict[str, str]) -> None:
    while True:
        try:
            return _pip(runtime, "packages", "--no-deps", "--only-binary=:all:", *lines.values())
        except NoWheelError as error:
            line, path = lines.pop(error.name, None), runtime.environ()["PATH"]
            if line and error.name in OPTIONAL:
                say(f"{line} has no wheel here, so the cases that need it skip.")
            elif not (line and error.name in PROGRAMS and shutil.which(error.name, path=path)):
                raise


class NoWheelError(Error):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def _pip(runtime: Runtime, step: str, *arguments: str) -> None:
    pip = [str(runtime.python), "-m", "pip", "install", "--no-compile", "--no-input"]
    _run(runtime, [*pip, *arguments], step)


def _run(runtime: Runtime, command: list[str], step: str) -> None:
    log = runtime.logs / f"environment-{step}.log"
    try:
        run_logged(command, log, cwd=runtime.folder, env=runtime.environ())
    except (CommandError, MachineError) as error:
        output = error.output if isinstance(error, CommandError) else ""
        failed = "The benchmark environment could not be installed"
        if not (unmatched := UNMATCHED.search(output)) or UNREACHED.search(output):
            raise Error(f"{failed}: {error}\n{ADVICE}") from None
        name = canonicalize_name(unmatched[1])
        python = runtime.site_packages.parent.name
        line = next((word for word in command if word.startswith(f"{name}=")), name)
        # An index that lists no version at all may be an empty stand-in for the network.
        offline = f"{ADVICE} " if "from versions: none" in output else ""
        raise NoWheelError(
            name,
            f"{failed}: the index has no {line} for {python} on {platform.system()}"
            f" {platform.machine()}. Name another version (of torch in TORCHRL_ASV_TORCH, of others"
            " in the config's matrix), or your own environment in TORCHRL_ASV_PYTHON."
            f"\n{offline}The full log is {log}",
        ) from None
