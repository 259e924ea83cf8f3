"""`make demo`: compares the two newest pinned releases on a few cases of each in-process family."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from torchrl_asv.builds import releases
from torchrl_asv.builds.index import Index
from torchrl_asv.project import layout
from torchrl_asv.support.errors import Error

CASES = [
    "Collector.time_batch('single', 'state')",
    "Rollout.time_rollout('simple')",
    "StepMdp.*'keep_other', 'drop_reward', 'keep_done', 'drop_action'",
    "Estimator.*'(td0|gae)'",
    "(DQN|SAC).*'eager', 'backward'",
    "Sample.time.*'tensor', 'random'",
]
REPORT = Path(".asv/reports/latest.json")


def _set_up(environ: dict[str, str]) -> None:
    """The history is assembled while torch installs. The comparison reports what fails here."""
    history = Path(layout.BUILT_IN_HISTORY).resolve()
    if not history.exists():
        with (
            subprocess.Popen([sys.executable, "-m", "asv", "setup"], env=environ),
            contextlib.suppress(Error),
        ):
            index = Index(Path(sys.executable), layout.state_folder("logs"))
            releases.assemble(history, releases.BUILT_IN, index, leave_out=True)


def main() -> int:
    arguments = ["continuous", *(f"v{version}" for version in releases.BUILT_IN[-2:])]
    arguments += [word for case in CASES for word in ("-b", case)]
    print("$ asv", *(f'"{word}"' if word in CASES else word for word in arguments), flush=True)
    # The demo is always of the built-in history, whatever this shell is set up to measure.
    environ = {
        k: v for k, v in os.environ.items() if k not in ("TORCHRL_REPO", "TORCHRL_ASV_STOCK")
    }
    _set_up(environ)
    before = REPORT.stat().st_mtime_ns if REPORT.exists() else None
    subprocess.run([sys.executable, "-m", "asv", *arguments], env=environ)
    fresh = REPORT.exists() and REPORT.stat().st_mtime_ns != before
    report = json.loads(REPORT.read_text()) if fresh else {"cases": []}
    if report.get("interrupted") or not any(case["pairs"] for case in report["cases"]):
        print("The demo made no comparison. The messages above say why.", file=sys.stderr)
        return 1
    print("\nNow your own branch: TORCHRL_REPO=/path/to/rl .venv/bin/asv continuous main HEAD")
    return 0


if __name__ == "__main__":
    sys.exit(main())
