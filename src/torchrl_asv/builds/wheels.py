"""Building a source tree through its standard packaging interface."""

from collections.abc import Mapping
from pathlib import Path

from ..support.processes import run_logged
from .runtime import Runtime


def build_wheel(runtime: Runtime, source: Path, log: Path, environ: Mapping[str, str]) -> Path:
    """Build against the environment's own torch, installing nothing."""
    output = source.with_name("wheel")
    command = [str(runtime.python), "-m", "pip", "wheel", "--verbose", "--no-deps", "--no-index"]
    command += ["--no-build-isolation", "--no-cache-dir", "--wheel-dir", str(output), str(source)]
    run_logged(command, log, cwd=source.parent, env=environ)
    return next(output.glob("*.whl"))
