"""asv.conf.json: reading it, the mistakes that asv would pass over, and what `init` writes."""

import difflib
import sys
from pathlib import Path

from asv.config import Config
from asv.util import UserError

from ..support.console import escaped
from ..support.errors import Error
from . import layout

NAME = "asv.conf.json"
PLUGIN = ".torchrl_asv.plugin"
# The keys that asv reads and has no default for.
MORE_KEYS = ("$schema", "build_cache_size", "wheel_cache_size")
KINDS: dict[type, str] = {
    list: "a list, in brackets",
    dict: "an object, in braces",
    str: "a text, in quotes",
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
    defaults = vars(Config()) | {"repo": ""}
    for key, value in vars(conf).items():
        kind = type(defaults.get(key))
        if kind in KINDS and not isinstance(value, kind):
            raise Error(f"`{key}` in {NAME} is {value!r}. Make it {KINDS[kind]}.")
        if key not in defaults and key not in MORE_KEYS:
            if near := difflib.get_close_matches(key, defaults, n=1, cutoff=0.8):
                raise Error(f"`{key}` in {NAME} is not a key of asv's. Write `{near[0]}`.")
            message = f"`{key}` in {NAME} is not a key of asv's, and has no effect."
            print(escaped(message), file=sys.stderr)
    if conf.launch_method not in (None, "auto", "forkserver", "spawn"):
        raise Error(f"`launch_method` is {conf.launch_method!r}. Use forkserver or spawn.")
