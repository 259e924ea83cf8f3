"""asv.conf.json: reading it, the mistakes that asv would pass over, and what `init` writes."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from asv.config import Config
from asv.util import UserError
from msgspec import Meta

from ..support.console import warn
from ..support.errors import Error
from . import layout

NAME = "asv.conf.json"
PLUGIN = ".torchrl_asv.plugin"
# The keys that asv reads and has no default for.
MORE_KEYS = ("$schema", "build_cache_size", "wheel_cache_size")
Text = Annotated[str, Meta(description="a text, in quotes")]
Texts = Annotated[list[str], Meta(description="a list of texts, in brackets")]
Rows = Annotated[list[dict[str, Any]], Meta(description="a list of objects, in brackets")]
Table = Annotated[dict[str, Any], Meta(description="an object, in braces")]
# asv checks none of these, and fails far from the cause.
TYPES: dict[str, Any] = {
    **dict.fromkeys(("project", "project_url", "repo", "repo_subdir", "show_commit_url"), Text),
    **dict.fromkeys(("benchmark_dir", "env_dir", "html_dir", "results_dir"), Text),
    **dict.fromkeys(("conda_channels", "plugins", "pythons"), Texts),
    **dict.fromkeys(("exclude", "include"), Rows),
    **dict.fromkeys(("matrix", "regressions_first_commits", "regressions_thresholds"), Table),
    "hash_length": Annotated[int, Meta(gt=0, description="a whole number above 0")],
    "default_benchmark_timeout": Annotated[float, Meta(gt=0, description="seconds, above 0")],
    "branches": Annotated[list[str | None], Meta(description="a list of texts, in brackets")],
    "launch_method": Annotated[
        Literal["auto", "forkserver", "spawn"] | None, Meta(description="forkserver or spawn")
    ],
}
# The keys of asv's that our environments and Builds cannot follow, each with the reason.
REFUSED = {
    "build_command": "a commit is built by its own packaging. Give flags in `env` of `matrix`",
    "install_command": "a Build is not installed. Give further packages in `req` of `matrix`",
    "uninstall_command": "a Build is not installed",
    "install_timeout": "an installation or a build may take an hour",
    "repo_subdir": "TorchRL must be at the top of `repo`",
    "dvcs": "`repo` must be a git repository",
    **dict.fromkeys(
        ("build_cache_size", "wheel_cache_size"), "TORCHRL_ASV_CACHE_MB limits the cache"
    ),
    **dict.fromkeys(
        ("conda_channels", "conda_environment_file"),
        "packages come from pip. Name a conda environment in TORCHRL_ASV_PYTHON",
    ),
}


def contents(repo: str, benchmark_dir: str, branch: str = "main") -> dict[str, object]:
    return {
        "version": 1,
        "project": "torchrl",
        "project_url": "https://github.com/pytorch/rl",
        "repo": repo,
        "branches": [branch],
        "plugins": [PLUGIN],
        "environment_type": "torchrl",
        "benchmark_dir": benchmark_dir,
        "env_dir": ".asv/env",
        "results_dir": layout.RESULTS.as_posix(),
        "html_dir": ".asv/html",
    }


def load(path: str | None = None) -> Config:
    remedy = "Correct it, or move it away and run `torchrl-asv init`."
    try:
        return Config.load(path)
    except UserError as error:
        there = Path(path or NAME).exists()
        raise Error(f"{error} {remedy if there else '`torchrl-asv init` writes one.'}") from None
    except (ValueError, TypeError, AttributeError) as error:
        cause = f" ({error})" if isinstance(error, ValueError) else ""
        raise Error(
            f"{path or NAME} must hold one JSON object with a numeric `version`{cause}. {remedy}"
        ) from None


def check(conf: Config) -> None:
    known = [*vars(Config()), "repo", *MORE_KEYS]
    for key, value in vars(conf).items():
        if key not in known:
            if near := difflib.get_close_matches(key, known, n=1, cutoff=0.8):
                raise Error(f"`{key}` in {NAME} is not a key of asv's. Write `{near[0]}`.")
            warn(f"`{key}` in {NAME} is not a key of asv's, and has no effect.")
        try:
            msgspec.convert(value, TYPES.get(key, Any))
        except msgspec.ValidationError:
            _, meta = get_args(TYPES[key])
            raise Error(f"`{key}` in {NAME} is {value!r}. Make it {meta.description}.") from None


def refuse_unfollowed(conf: Config) -> None:
    """Raise for a key that asks for something other than what we do anyway."""
    defaults = vars(Config())
    for key, reason in REFUSED.items():
        value = getattr(conf, key, None)
        if value not in (None, defaults.get(key)) and (key, value) != ("dvcs", "git"):
            raise Error(f"`{key}` in {NAME} would have no effect: {reason}. Remove the key.")
