"""The environment variables that users set, checked in one place."""

import difflib
import os
import re
from collections.abc import Callable, Iterator, Mapping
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
Set = Literal["core", "compiled", "extended", "extended-eager", "overview", "all", "affected"]
MOST_SHARDS = 256

# Each description ends the sentence "Set it to ...".
Switch = Annotated[bool, Meta(description="one of: 0, 1")]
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
FIGURE_FORM = r"[higher:|lower:]UNIT=REGEX, such as 'fps=FPS: ([\d.]+)'"
SHARD_FORM = f"1/4 for the first of 4, up to {MOST_SHARDS}"


class Figure(msgspec.Struct, frozen=True):
    """How to read a script's value from what it prints."""

    unit: str
    regex: str
    higher_is_better: bool

    def __str__(self) -> str:
        return (
            f"Of a script's {self.unit}, {'more' if self.higher_is_better else 'less'} is better."
        )


class Settings(msgspec.Struct, frozen=True, rename=lambda name: PREFIX + name.upper()):
    """Each field is a variable. An empty one counts as unset."""

    # The GitHub repository that gets an issue for each regression.
    alerts: GitHubRepository = ""
    base_tensordict: str = ""
    base_torch: Torch = ""
    budget: Annotated[float, Meta(ge=0, le=1e6, description="a number of seconds")] = 0
    cache_mb: Annotated[int, Meta(ge=0, description="a whole number of megabytes")] = 2048
    device: Annotated[Literal["cpu", "cuda"], Meta(description="one of: cpu, cuda")] = "cpu"
    extra: str = ""
    figure: Annotated[Figure | None, Meta(description=FIGURE_FORM)] = None
    # None is `auto`.
    jobs: Annotated[int | None, Meta(description="auto, or to a whole number from 1")] = None
    # What `find` and `explain` follow in place of a case's own value.
    measure: Annotated[Measure | None, Meta(description=f"one of: {', '.join(Measure)}")] = None
    pages_folder: Folder = "asv"
    portable: Switch = False
    python: str = ""
    repo: str = msgspec.field(default="", name="TORCHRL_REPO")
    set: Annotated[Set, Meta(description=f"one of: {', '.join(get_args(Set))}")] = "affected"
    # This shard's number, from 1, and how many there are.
    shard: Annotated[tuple[int, int] | None, Meta(description=SHARD_FORM)] = None
    site_url: Address = ""
    stock: Switch = False
    tensordict: str = ""
    tensordict_repo: str = ""
    timeout: Annotated[int, Meta(ge=0, description="a whole number of seconds")] = 0
    torch: Torch = ""

    @property
    def sides_differ(self) -> bool:
        """Whether even one commit gives two Builds."""
        return bool(self.base_tensordict or self.base_torch)

    @classmethod
    def read(cls, environ: Mapping[str, str] = os.environ) -> "Settings":
        given = cls(**dict(_values(environ)), repo=environ.get("TORCHRL_REPO", ""))
        folder = given.pages_folder.removesuffix("/")
        site = given.site_url
        if not site and (repository := environ.get("GITHUB_REPOSITORY")):
            owner, _, name = repository.partition("/")
            site = f"https://{owner}.github.io/{name}/{quote(folder)}"
        if site:
            site = site.removesuffix("index.html").rstrip("/") + "/"
        return msgspec.structs.replace(given, pages_folder=folder, site_url=site)


FIELDS = {f.encode_name: f for f in msgspec.structs.fields(Settings) if f.name != "repo"}


def _values(environ: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    for name, text in sorted(environ.items()):
        if not (name.startswith(PREFIX) and (text := text.strip())):
            continue
        if not (field := FIELDS.get(name)):
            raise _unknown(name)
        try:
            if parse := PARSERS.get(field.name):
                yield field.name, parse(text)
            else:
                yield field.name, msgspec.convert(text, field.type, strict=False)
        except (ValueError, msgspec.ValidationError):
            _, meta = get_args(field.type)
            raise Error(f"{name} is {text!r}. Set it to {meta.description}.") from None


def _figure(text: str) -> Figure:
    unit, _, regex = _matching(r"[^=]+=.(?s:.*)", text).partition("=")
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
    number, shards = map(int, _matching("[0-9]{1,3}/[0-9]{1,3}", text).split("/"))
    if not 1 <= number <= shards <= MOST_SHARDS:
        raise ValueError(text)
    return number, shards


def _version(text: str) -> str:
    if not is_version(text):
        raise ValueError(text)
    return text


def _matching(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ValueError(text)
    return text


# For the fields that msgspec cannot read. A ValueError refuses the text.
PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("torch", "base_torch"), _version),
    **dict.fromkeys(("portable", "stock"), lambda text: _matching("[01]", text) == "1"),
    "figure": _figure,
    "jobs": lambda text: None if text == "auto" else int(_matching("0*[1-9][0-9]*", text)),
    "shard": _shard,
}


def _unknown(name: str) -> Error:
    names = [known.removeprefix(PREFIX) for known in FIELDS]
    if near := difflib.get_close_matches(name.removeprefix(PREFIX), names, n=1, cutoff=0.7):
        known = [PREFIX + near[0]]
    else:
        known = [*FIELDS, "TORCHRL_REPO"]
    return Error(f"{name} is not a setting. Unset it, or use {', '.join(known)}.")
