"""The user's own interpreter, of TORCHRL_ASV_PYTHON. It is only ever read."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from ..support.errors import Error
from ..support.processes import cause_in, clean_environ

VARIABLE = "TORCHRL_ASV_PYTHON"
OLDEST = (3, 11)
PROBE = """
import importlib.metadata as metadata, importlib.util, json, site, sys
torch = importlib.util.find_spec("torch")
own = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
found = [(each.metadata["Name"], each.version) for each in metadata.distributions()]
print()
folders = own + site.getsitepackages()
print(json.dumps([sys.version_info[:2], folders, torch and torch.origin, found]))
"""


@dataclass(frozen=True)
class Interpreter:
    program: Path
    version: str
    site_folders: tuple[str, ...]
    torch_folder: Path
    # By distribution.
    versions: dict[str, str]

    @classmethod
    def named(cls, text: str, base: Path) -> "Interpreter":
        """`text` is a program, or an environment's folder."""
        path = base / Path(text).expanduser()
        path = path / "bin/python" if path.is_dir() else path
        program = shutil.which(path) or shutil.which(text)
        remedy = "Set it to the python of an environment with torch, or unset it."
        if not program:
            raise Error(f"{VARIABLE} is {text!r}, which is no program. {remedy}")
        done = subprocess.run(
            [program, "-B", "-c", PROBE],
            cwd="/",
            env=clean_environ(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        try:
            version, folders, torch, found = json.loads(done.stdout.strip().rpartition("\n")[2])
        except ValueError:
            raise Error(
                f"{program}, of {VARIABLE}, is no Python: {cause_in(done.stderr)}. {remedy}"
            ) from None
        first = {str(canonicalize_name(name)): number for name, number in found[::-1] if name}
        versions = dict(sorted(first.items()))
        if tuple(version) < OLDEST:
            raise Error(f"{program}, of {VARIABLE}, is older than Python 3.11. {remedy}")
        if not (torch and "torch" in versions):
            raise Error(f"{program}, of {VARIABLE}, has no torch. {remedy}")
        for ours in ("torchrl", "tensordict"):  # a Build brings its own
            versions.pop(ours, None)
        return cls(
            Path(program).absolute(),
            "{}.{}".format(*version),
            tuple(folders),
            Path(torch).parent,
            versions,
        )
