"""The environment variables that users set, checked in one place."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from ..builds.index import is_version
from ..support.errors import Error

PREFIX = "TORCHRL_ASV_"
NAMES = (
    "ALERTS",
    "BASE_TENSORDICT",
    "BASE_TORCH",
    "CACHE_MB",
    "DEVICE",
    "EXTRA",
    "JOBS",
    "PAGES_FOLDER",
    "PORTABLE",
    "PYTHON",
    "SET",
    "SHARD",
    "SITE_URL",
    "STOCK",
    "TENSORDICT",
    "TENSORDICT_REPO",
    "TIMEOUT",
    "TORCH",
)
AFFECTED = "affected"
SETS = ("core", "compiled", "extended", "extended-eager", "all")
DEFAULT_CACHE_MB = 2048
DEFAULT_PAGES_FOLDER = "asv"
MOST_SHARDS = 256


@dataclass(frozen=True)
class Settings:
    repo: str | None
    tensordict: str | None
    torch: str | None
    base_tensordict: str | None
    base_torch: str | None
    tensordict_repo: str | None
    extra: list[str]
    device: str
    set: str
    stock: bool
    cache_bytes: int
    pages_folder: str
    timeout: int | None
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
        """An empty variable counts as unset."""
        ours = {
            name.removeprefix(PREFIX): value.strip()
            for name, value in environ.items()
            if name.startswith(PREFIX) and value.strip()
        }
        for name in sorted(ours.keys() - set(NAMES)):
            near = difflib.get_close_matches(name, NAMES, n=1, cutoff=0.7)
            known = [PREFIX + name for name in near or NAMES] + ([] if near else ["TORCHRL_REPO"])
            raise Error(f"{PREFIX}{name} is not a setting. Unset it, or use {', '.join(known)}.")

        def choice(name: str, allowed: Sequence[str], default: str = "") -> str:
            value = ours.get(name, default or allowed[0])
            if value not in allowed:
                raise Error(f"{PREFIX}{name} is {value!r}. Set it to one of: {', '.join(allowed)}.")
            return value

        def number(name: str, unit: str, default: int) -> int:
            value = ours.get(name, str(default))
            if not value.isdecimal():
                raise Error(f"{PREFIX}{name} is {value!r}. Set it to a whole number of {unit}.")
            return int(value)

        for name in ("TORCH", "BASE_TORCH"):
            if name in ours and not is_version(ours[name]):
                raise Error(
                    f"{PREFIX}{name} is {ours[name]!r}. Set it to a torch version, such as 2.13.0."
                )
        folder = ours.get("PAGES_FOLDER", DEFAULT_PAGES_FOLDER).removesuffix("/")
        if not re.fullmatch(r"\w[\w .-]*(/\w[\w .-]*)*", folder):
            raise Error(f"{PREFIX}PAGES_FOLDER is {folder!r}. Set it to a path such as dev/asv.")
        jobs = ours.get("JOBS", "auto")
        if jobs != "auto" and not (jobs.isdecimal() and int(jobs)):
            raise Error(f"{PREFIX}JOBS is {jobs!r}. Set it to auto, or to a whole number from 1.")
        if not re.fullmatch(r"[\w-]+/[\w.-]+", ours.get("ALERTS", "a/b")):
            raise Error(
                f"{PREFIX}ALERTS is {ours['ALERTS']!r}. Set it to a repository: owner/name."
            )
        owner, _, name = environ.get("GITHUB_REPOSITORY", "").partition("/")
        site = ours.get("SITE_URL") or (
            name and f"https://{owner}.github.io/{name}/{quote(folder)}"
        )
        if site and not re.fullmatch(r"https?://[^\s<>()#?]+", site):
            raise Error(
                f"{PREFIX}SITE_URL is {site!r}. Set it to the site's address, with https://."
            )
        choice("PORTABLE", ("0", "1"))
        return cls(
            jobs=None if jobs == "auto" else int(jobs),
            alerts=ours.get("ALERTS"),
            site_url=site.removesuffix("index.html").rstrip("/") + "/" if site else None,
            python=ours.get("PYTHON"),
            repo=environ.get("TORCHRL_REPO") or None,
            tensordict=ours.get("TENSORDICT"),
            torch=ours.get("TORCH"),
            base_tensordict=ours.get("BASE_TENSORDICT"),
            tensordict_repo=ours.get("TENSORDICT_REPO"),
            base_torch=ours.get("BASE_TORCH"),
            extra=[path for path in ours.get("EXTRA", "").split(os.pathsep) if path],
            device=choice("DEVICE", ("cpu", "cuda")),
            set=choice("SET", (*SETS, AFFECTED), AFFECTED),
            stock=choice("STOCK", ("0", "1")) == "1",
            cache_bytes=number("CACHE_MB", "megabytes", DEFAULT_CACHE_MB) * 2**20,
            timeout=number("TIMEOUT", "seconds", 0) or None,
            pages_folder=folder,
            shard=_shard(ours["SHARD"]) if "SHARD" in ours else None,
        )


def _shard(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d{1,3})/(\d{1,3})", text)
    if not (parts and 1 <= int(parts[1]) <= int(parts[2]) <= MOST_SHARDS):
        raise Error(
            f"{PREFIX}SHARD is {text!r}. Write 1/4 for the first of 4, up to {MOST_SHARDS}."
        )
    return int(parts[1]), int(parts[2])
