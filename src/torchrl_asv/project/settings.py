"""The environment variables that users set, checked in one place."""

import difflib
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args
from urllib.parse import quote

import msgspec
from msgspec import Meta

from ..builds.index import is_version
from ..stats import direction
from ..stats.measures import Measure
from ..support.errors import Error

PREFIX = "TORCHRL_ASV_"
AFFECTED = "affected"
Set = Literal["core", "compiled", "extended", "extended-eager", "all", "affected"]
MOST_SHARDS = 256

# Each description ends the sentence "Set it to ...".
Switch = Annotated[Literal["0", "1"], Meta(description="one of: 0, 1")]
Torch = Annotated[str, Meta(description="a torch version, such as 2.13.0")]
Folder = Annotated[
    str, Meta(pattern=r"^\w[\w .-]*(/\w[\w .-]*)*/?$", description="a path such as dev/asv")
]
Address = Annotated[
    str, Meta(pattern=r"^https?://[^\s<>()#?]+$", description="the site's address, with https://")
]
GitHubRepository = Annotated[
    str, Meta(pattern=r"^[\w-]+/[\w.-]+$", description="a repository: owner/name")
]
Jobs = Annotated[
    str, Meta(pattern=r"^(auto|0*[1-9][0-9]*)$", description="auto, or to a whole number from 1")
]
FigureText = Annotated[
    str,
    Meta(
        pattern=r"^[^=]+=.", description=r"[higher:|lower:]UNIT=REGEX, such as 'fps=FPS: ([\d.]+)'"
    ),
]
Shard = Annotated[
    str,
    Meta(
        pattern=r"^[0-9]{1,3}/[0-9]{1,3}$",
        description=f"1/4 for the first of 4, up to {MOST_SHARDS}",
    ),
]


class Variables(msgspec.Struct, frozen=True, rename=lambda name: PREFIX + name.upper()):
    """As the user sets them. An empty text is an unset variable."""

    alerts: GitHubRepository = ""
    base_tensordict: str = ""
    base_torch: Torch = ""
    budget: Annotated[float, Meta(ge=0, le=1e6, description="a number of seconds")] = 0
    cache_mb: Annotated[int, Meta(ge=0, description="a whole number of megabytes")] = 2048
    device: Annotated[Literal["cpu", "cuda"], Meta(description="one of: cpu, cuda")] = "cpu"
    extra: str = ""
    figure: FigureText = ""
    jobs: Jobs = "auto"
    measure: Annotated[Measure | None, Meta(description=f"one of: {', '.join(Measure)}")] = None
    pages_folder: Folder = "asv"
    portable: Switch = "0"
    python: str = ""
    set: Annotated[Set, Meta(description=f"one of: {', '.join(get_args(Set))}")] = "affected"
    shard: Shard = ""
    site_url: Address = ""
    stock: Switch = "0"
    tensordict: str = ""
    tensordict_repo: str = ""
    timeout: Annotated[int, Meta(ge=0, description="a whole number of seconds")] = 0
    torch: Torch = ""


FIELDS = {field.encode_name: field for field in msgspec.structs.fields(Variables)}


class Figure(msgspec.Struct, frozen=True):
    """How to read a script's value from what it prints."""

    unit: str
    regex: str
    higher_is_better: bool

    def __str__(self) -> str:
        return (
            f"Of a script's {self.unit}, {'more' if self.higher_is_better else 'less'} is better."
        )


class Settings(msgspec.Struct, frozen=True):
    repo: str | None
    tensordict: str | None
    torch: str | None
    base_tensordict: str | None
    base_torch: str | None
    tensordict_repo: str | None
    extra: list[str]
    figure: Figure | None
    device: str
    set: str
    # What `find` and `explain` follow in place of a case's own value.
    measure: Measure | None
    stock: bool
    cache_bytes: int
    pages_folder: str
    timeout: int | None
    budget: float | None
    # None is `auto`.
    jobs: int | None
    python: str | None
    # The GitHub repository that gets an issue for each regression, as owner/name.
    alerts: str | None
    site_url: str | None
    # This shard's number, from 1, and how many there are.
    shard: tuple[int, int] | None

    @property
    def sides_differ(self) -> bool:
        """Whether even one commit gives two Builds."""
        return bool(self.base_tensordict or self.base_torch)

    @classmethod
    def read(cls, environ: Mapping[str, str] = os.environ) -> "Settings":
        given = _variables(environ)
        for name, version in (("TORCH", given.torch), ("BASE_TORCH", given.base_torch)):
            if version and not is_version(version):
                raise _refusal(PREFIX + name, version)
        folder = given.pages_folder.removesuffix("/")
        site = given.site_url
        if not site and (repository := environ.get("GITHUB_REPOSITORY")):
            owner, _, name = repository.partition("/")
            site = f"https://{owner}.github.io/{name}/{quote(folder)}"
        return cls(
            repo=environ.get("TORCHRL_REPO") or None,
            tensordict=given.tensordict or None,
            torch=given.torch or None,
            base_tensordict=given.base_tensordict or None,
            base_torch=given.base_torch or None,
            tensordict_repo=given.tensordict_repo or None,
            extra=[path for path in given.extra.split(os.pathsep) if path],
            figure=_figure(given.figure) if given.figure else None,
            device=given.device,
            set=given.set,
            measure=given.measure,
            stock=given.stock == "1",
            cache_bytes=given.cache_mb * 2**20,
            pages_folder=folder,
            timeout=given.timeout or None,
            budget=given.budget or None,
            jobs=None if given.jobs == "auto" else int(given.jobs),
            python=given.python or None,
            alerts=given.alerts or None,
            site_url=site.removesuffix("index.html").rstrip("/") + "/" if site else None,
            shard=_shard(given.shard) if given.shard else None,
        )


def _variables(environ: Mapping[str, str]) -> Variables:
    values: dict[str, Any] = {}
    for name, text in sorted(environ.items()):
        if not (name.startswith(PREFIX) and (text := text.strip())):
            continue
        if name not in FIELDS:
            raise _unknown(name)
        try:
            values[FIELDS[name].name] = msgspec.convert(text, FIELDS[name].type, strict=False)
        except msgspec.ValidationError:
            raise _refusal(name, text) from None
    return Variables(**values)


def _figure(text: str) -> Figure:
    unit, _, regex = text.partition("=")
    try:
        groups = re.compile(regex).groups
    except re.error as error:
        raise Error(f"{PREFIX}FIGURE has no valid regular expression: {error}.") from None
    if not groups:
        raise Error(f"{PREFIX}FIGURE has no group. Put the number in brackets: ([\\d.]+)")
    stated, unit = re.findall(r"(?is)^\s*(?:(higher|lower)\s*:)?\s*(.*?)\s*$", unit)[0]
    higher_is_better = stated.lower() == "higher" if stated else direction.told_by(unit)
    if higher_is_better is None:
        raise Error(
            f"{PREFIX}FIGURE does not say whether more of {unit!r} is better."
            f" Start it with higher:{unit}= or lower:{unit}=."
        )
    return Figure(unit, regex, higher_is_better)


def _shard(text: str) -> tuple[int, int]:
    number, shards = map(int, text.split("/"))
    if not 1 <= number <= shards <= MOST_SHARDS:
        raise _refusal(f"{PREFIX}SHARD", text)
    return number, shards


def _refusal(name: str, text: str) -> Error:
    _, meta = get_args(FIELDS[name].type)
    return Error(f"{name} is {text!r}. Set it to {meta.description}.")


def _unknown(name: str) -> Error:
    names = [known.removeprefix(PREFIX) for known in FIELDS]
    if near := difflib.get_close_matches(name.removeprefix(PREFIX), names, n=1, cutoff=0.7):
        known = [PREFIX + near[0]]
    else:
        known = [*FIELDS, "TORCHRL_REPO"]
    return Error(f"{name} is not a setting. Unset it, or use {', '.join(known)}.")
