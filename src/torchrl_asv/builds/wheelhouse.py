"""Fills a folder with the wheels that another machine needs, which has torch and no network."""

import importlib.metadata
import re
import shutil
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from ..support import offline
from ..support.console import say
from ..support.errors import Error
from . import installing, releases, testing
from .index import Index, UnavailableError
from .runtime import pins

MEGABYTE = 10**6
# They install this package from its source.
BACKEND = ("hatchling>=1.27", "editables")
# The older names of some glibc versions.
LEGACY = ("manylinux2014", "manylinux2010", "manylinux1")
PLATFORM = re.compile(r"manylinux_2_(?P<glibc>[1-9]\d)_(?P<machine>\w+)")


@dataclass(frozen=True)
class Target:
    python: str
    platform: str
    # The distributions that it has, beside torch.
    has: Collection[str] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"3\.(1[1-9]|[2-9]\d)", self.python):
            raise Error(f"--python is {self.python!r}. Name 3.11 or a later one, such as 3.12.")
        if not PLATFORM.fullmatch(self.platform):
            raise Error(
                f"--platform is {self.platform!r}. Name a Linux by its glibc and its processor,"
                " such as manylinux_2_28_aarch64."
            )

    @property
    def pip_options(self) -> list[str]:
        """pip takes a platform literally, so each older glibc is named too."""
        glibc, machine = PLATFORM.findall(self.platform)[0]
        kinds = [*(f"manylinux_2_{minor}" for minor in range(int(glibc), 4, -1)), *LEGACY]
        return [f"--python-version={self.python}", *(f"--platform={k}_{machine}" for k in kinds)]

    def lacks(self, name: str) -> bool:
        return canonicalize_name(name) not in {"torch", *map(canonicalize_name, self.has)}

    def needs(self, texts: Iterable[str] | None, extras: Iterable[str]) -> Iterator[Requirement]:
        """Those that apply there. pip would judge their markers by this machine."""
        facts = {"python_version": self.python, "python_full_version": f"{self.python}.0"}
        facts |= {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
        facts["platform_machine"] = PLATFORM.findall(self.platform)[0][1]
        for need in map(Requirement, texts or ()):
            marker, need.marker = need.marker, None
            if not marker or any(marker.evaluate(facts | {"extra": e}) for e in ("", *extras)):
                yield need


class Wheelhouse:
    def __init__(self, target: Target, index: Index, folder: Path, scratch: Path) -> None:
        """The `index` gives the target's wheels."""
        self._target = target
        self._index = index
        self._folder = folder
        self._scratch = scratch

    @property
    def megabytes(self) -> float:
        return _megabytes(self._folder.iterdir())

    def add_releases(self, versions: Sequence[str]) -> None:
        for wheel in sorted(set(map(releases.parse, versions))):
            file = self._index.download(wheel, self._scratch / releases.tag(wheel))
            if not (tensordict := releases.tensordict_of(wheel, self._index)):
                raise Error(f"{releases.lack_of_tensordict(wheel)}. Leave that version out.")
            say(f"TorchRL {wheel}, with tensordict {tensordict}")
            self._add([file, self._index.download(tensordict, self._scratch / str(tensordict))])

    def add_needs(self) -> None:
        target = self._target
        say("What this package needs, pytest, and the build tools")
        ours = [*target.needs(importlib.metadata.requires("torchrl-asv"), ["slurm"])]
        self._add(self._resolved([*ours, *map(Requirement, BACKEND)], target))
        # These go into places of their own, whatever the target has.
        bare = Target(target.python, target.platform)
        self._add(self._resolved([*map(Requirement, ("pip", *testing.PACKAGES))], bare))
        lacking = filter(target.lacks, (*installing.PROGRAMS, *installing.IMPORTED))
        self._add(self._pinned([*installing.TOOLS, *lacking]))

    def add_simulators(self, most_megabytes: float) -> None:
        """As many as fit."""
        if not all(self._target.lacks(name) for group in offline.SIMULATORS for name in group):
            return
        lines: set[str] = set()
        for group in offline.SIMULATORS:
            names = " and ".join(group)
            try:
                wheels = self._pinned(group)
            except UnavailableError as error:
                if self._index.is_unreachable:
                    raise
                say(f"Left out, so their cases skip: {names}. {str(error).splitlines()[0]}")
                continue
            more = _megabytes(wheel for wheel in wheels if not (self._folder / wheel.name).exists())
            if self.megabytes + more > most_megabytes:
                say(f"Left out, so their cases skip: {names}, for a size of {more:.1f} MB")
                break
            say(f"Simulators: {names}")
            self._add(wheels)
            lines |= {"{}=={}\n".format(*parse_wheel_filename(wheel.name)) for wheel in wheels}
        (self._folder / offline.SIMULATOR_LIST).write_text("".join(sorted(lines)))

    def _add(self, wheels: Iterable[Path]) -> None:
        for wheel in wheels:
            shutil.copy(wheel, self._folder)

    def _resolved(self, needs: list[Requirement], target: Target) -> set[Path]:
        """With all that they need. An exact version comes along even where the target has one."""
        pool, found, seen = self._scratch / "resolved", set(), set()
        while needs := [
            need
            for need in dict.fromkeys(needs)
            if need not in seen and (target.lacks(need.name) or "==" in str(need.specifier))
        ]:
            seen.update(needs)
            wheels = self._fetched(needs, pool)
            found.update(wheels)
            each = zip(needs, wheels, strict=True)
            needs = [n for need, wheel in each for n in target.needs(_needs(wheel), need.extras)]
        return found

    def _pinned(self, names: Sequence[str]) -> set[Path]:
        """With what they need of the benchmark environment's other pins."""
        versions, found = pins(), set[Path]()
        while names:
            needs = [Requirement(f"{name}=={versions[name]}") for name in names]
            wheels = set(self._fetched(needs, self._scratch / "pinned", "--no-deps")) - found
            found |= wheels
            needed = [need for wheel in wheels for need in self._target.needs(_needs(wheel), ())]
            known = {canonicalize_name(need.name) for need in needed} & versions.keys()
            names = sorted(filter(self._target.lacks, known))
        return found

    def _fetched(self, needs: Sequence[Requirement], pool: Path, *options: str) -> list[Path]:
        if missing := [str(need) for need in needs if not _fitting(need, pool)]:
            self._index.download_all(missing, pool, *options)
        return [_fitting(need, pool)[-1] for need in needs]


def _fitting(need: Requirement, pool: Path) -> list[Path]:
    """The oldest first."""
    known = sorted((*parse_wheel_filename(path.name)[:2], path) for path in pool.glob("*.whl"))
    return [
        path
        for name, version, path in known
        if name == canonicalize_name(need.name) and need.specifier.contains(version, True)
    ]


def _needs(wheel: Path) -> list[str] | None:
    with zipfile.ZipFile(wheel) as archive:
        info = next(p for p in zipfile.Path(archive).iterdir() if p.name.endswith(".dist-info"))
        return importlib.metadata.PathDistribution(info).requires


def _megabytes(files: Iterable[Path]) -> float:
    return sum(file.stat().st_size for file in files) / MEGABYTE
