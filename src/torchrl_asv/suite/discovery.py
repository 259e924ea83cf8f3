"""Lists a suite's cases in a moment, with no benchmark environment and no Build."""

import json
import subprocess
import sys
from pathlib import Path

from ..support.errors import Error
from ..support.processes import cause_in, clean_environ
from ..support.scratch import temporary_folder
from ..worker.protocol import SuiteSpec
from .cases import Case, Suite

LISTING_SECONDS = 120
# Every command waits for this. So it does without the collector, Python's shutdown, and Pympler,
# which asv imports for running `mem_` benchmarks and which imports numpy.
LISTING = f"""
import gc
gc.disable()
import os, runpy, sys, unittest.mock
sys.modules["pympler"] = sys.modules["pympler.asizeof"] = unittest.mock.Mock()
runpy.run_module("{__package__}.listing", run_name="__main__")
os._exit(0)
"""
LEFT_OUT = "left-out.json"


def discover(folder: Path) -> Suite:
    if not (folder / "__init__.py").is_file():
        raise Error(
            f"{folder} is not a benchmark suite: it has no __init__.py. Correct `benchmark_dir` in"
            " asv.conf.json; `torchrl-asv init` writes a config that uses the installed suite."
        )
    with temporary_folder() as empty:
        output = Path(empty, "cases.json")
        try:
            done = subprocess.run(
                [sys.executable, "-I", "-c", LISTING, folder, output],
                cwd=empty,
                env=clean_environ(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=LISTING_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Error(f"Importing {folder} does not end. Move its work into `setup`.") from None
        if not output.exists():
            cause = cause_in(done.stderr.decode(errors="replace"))
            raise Error(f"The suite in {folder} cannot be read: {cause}")
        rows = json.loads(output.read_text())
    for row in rows:
        row |= {key: tuple(row[key]) for key in ("upstream_ids", "devices") if key in row}
        row["spec"] = SuiteSpec(row.pop("module"), row["name"])
        row["compiles"] = row.get("compiles") or row.get("set") == "compiled"
    return Suite(
        folder, tuple(Case(**row) for row in rows), reasons_in(folder / LEFT_OUT, "upstream ids")
    )


def reasons_in(path: Path, of: str) -> dict[str, list[str]]:
    try:
        reasons = json.loads(path.read_bytes())
        if not all(ids == list(map(str, ids)) for ids in reasons.values()):
            raise ValueError("a value is not a list of texts")
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError) as error:
        raise Error(
            f"{path} must map reasons to lists of {of}: {error}. Correct or delete it."
        ) from None
    return reasons
