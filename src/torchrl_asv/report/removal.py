"""What `torchrl-asv prune` and `asv rm` say and ask."""

import shlex
import sys
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from ..support.console import count

LISTED_CASES = 20
DECLINED = "Nothing was removed. Add -y to remove them."
# The user's git may have none.
IDENTITY = "-c user.name=torchrl-asv -c user.email=torchrl-asv"


def preview(cases: Counter[str], commits: Collection[str], machines: Collection[str]) -> str:
    where = f"{count(len(commits), 'commit')} on {', '.join(map(repr, sorted(machines)))}"
    lines = [f"To remove: {count(cases.total(), 'result')} of {where}"]
    lines += [f"  {number:5} of {name}" for name, number in sorted(cases.items())[:LISTED_CASES]]
    if len(cases) > LISTED_CASES:
        lines.append(f"  and those of {count(len(cases) - LISTED_CASES, 'more case')}")
    return "\n".join(lines)


def user_agrees() -> bool:
    """Ask on a terminal. Elsewhere the answer is no."""
    try:
        return sys.stdin.isatty() and input("Remove them? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def done(root: Path, commit: str | None) -> str:
    """`commit` is None where the user's own repository tracks the results."""
    undo = f"{IDENTITY} revert --no-edit --no-gpg-sign {commit}" if commit else "restore ."
    return f"Removed. To undo: git -C {shlex.quote(str(root))} {undo}"
