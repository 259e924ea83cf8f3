"""`TORCHRL_ASV_EXTRA`: the user's own asv classes, as a package beside the suite."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..support.errors import Error
from ..support.hashing import digest
from ..support.processes import cause_in
from .cases import DEVICES, OWN, Case
from .discovery import Libraries, discover

PACKAGE = "_extra"


def package_of(paths: Sequence[Path], parent: Path) -> Path:
    """Of links to the files. asv leaves its name out of a case's, which so starts with `extra.`."""
    links: dict[str, Path] = {}
    for path in paths:
        if not (path.is_dir() or (path.is_file() and path.suffix == ".py")):
            raise Error(
                f"TORCHRL_ASV_EXTRA names {path}, which is no folder or .py file. Correct it."
            )
        for file in sorted(path.glob("*.py")) if path.is_dir() else [path]:
            name = re.sub(r"\W", "_", file.stem) + ".py"
            if name != "__init__.py" and links.setdefault(name, file) != file:
                raise Error(f"TORCHRL_ASV_EXTRA holds two files called {name}. Rename one.")
    package = parent / digest([str(file) for file in links.values()]) / PACKAGE
    (package / "extra").mkdir(parents=True, exist_ok=True)
    for folder in (package, package / "extra"):
        (folder / "__init__.py").touch()
    for name, file in links.items():
        if not (package / "extra" / name).is_symlink():
            (package / "extra" / name).symlink_to(file)
    return package


def cases_in(package: Path, libraries: Libraries | None) -> list[Case]:
    cases = discover(package, libraries).cases
    for case in cases:
        if case.error:
            raise unimportable(case, cause_in(case.error))
    if not cases:
        raise Error("TORCHRL_ASV_EXTRA holds no benchmark. Start a function's name with `time_`.")
    facts: dict[str, Any] = {"set": OWN, "devices": DEVICES, "paths": (str(package),)}
    return [dataclasses.replace(case, **facts) for case in cases]


def unimportable(case: Case, cause: str) -> Error:
    file = f"{case.module.rpartition('.')[2]}.py"
    remedy = "Correct it."
    if "No module named" in cause:
        remedy = "Correct it, or add the package to `matrix` in asv.conf.json."
    return Error(f"{file} of TORCHRL_ASV_EXTRA does not import: {cause}. {remedy}")
