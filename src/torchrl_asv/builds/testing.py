"""What running a commit's own tests needs: a copy of them, and pytest."""

import shutil
from pathlib import Path

from ..git.repository import Commit
from ..support import offline
from ..support.console import say
from ..support.errors import Error
from ..support.hashing import digest
from ..support.processes import CommandError, run_logged
from .cache import Cache
from .runtime import Runtime

# What TorchRL's tests and `torchrl.testing` import, beside the environment's own packages.
PACKAGES = ("pytest==9.2.0", "pytest-benchmark==5.3.1", "pytest-mock", "pyyaml")


def tests_of(commit: Commit, cache: Cache) -> Path:
    """Its whole tree but the package, which comes from a Build."""
    # Where its links lead depends on where the checkout is.
    if not cache.get(key := f"tests-{digest(commit.hash, str(commit.repository.path))}"):
        with cache.creating(key) as draft:
            commit.export(draft / "tree")
            shutil.rmtree(draft / "tree/torchrl")
    return cache.keep(cache.path(key)) / "tree"


def packages_for(runtime: Runtime, cache: Cache) -> Path:
    """A folder with `PACKAGES`. They stay out of the environment, so its series go on."""
    if not cache.get(key := f"pytest-{digest(PACKAGES, runtime.platform)}"):
        say("Installing pytest, once")
        with cache.creating(key) as draft:
            pip = [str(runtime.python), "-m", "pip"]
            command = [*pip, "install", "--target", str(draft), *PACKAGES]
            try:
                run_logged(command, runtime.logs / "pytest.log", cwd=draft, env=runtime.environ())
            except CommandError as error:
                failed = "pip could not install pytest. Check its index"
                raise Error(f"{failed}: {error}\n{offline.ADVICE}") from None
    return cache.keep(cache.path(key))
