"""Which cases a command means: those of `-b`, or else those of the chosen set."""

import difflib
import re
from collections.abc import Sequence

from ..support.console import count, say
from ..support.errors import Error
from .cases import AREAS, OVERVIEW, OWN, Case, Suite

# The name of a case that comes from elsewhere starts with its kind: `pytest:`.
OTHER_KIND = re.compile(r"[a-z]+:(?!:)")


def select(suite: Suite, patterns: Sequence[str], set_name: str, device: str) -> list[Case]:
    if patterns:
        wanted = {case for pattern in patterns for case in matching(suite, pattern)}
        chosen = [case for case in suite.cases if case in wanted]
    else:
        named = _of_areas(suite) if set_name == OVERVIEW else set()
        # The cases of a module that cannot be read may belong to any set.
        chosen = [c for c in suite.cases if _in_set(c, set_name) or c.name in named or c.error]
    if not chosen:
        raise Error(
            f"The {set_name} set of {suite.folder} has no cases. Set TORCHRL_ASV_SET to another."
        )
    if device == "cpu":
        return chosen
    on_device = [case for case in chosen if device in case.devices or case.error]
    if not on_device:
        raise Error(
            f"None of the chosen cases uses {device}. Unset TORCHRL_ASV_DEVICE to run them."
        )
    if left_out := len(chosen) - len(on_device):
        say(f"Left out, as CPU-only: {count(left_out, 'case')}")
    return on_device


def _of_areas(suite: Suite) -> set[str]:
    names = {name for cases in suite.areas.values() for name in cases}
    unknown = names - {case.name for case in suite.cases}
    if unknown and not any(case.error for case in suite.cases):
        raise Error(
            f"{suite.folder / AREAS} names {min(unknown)}, which is no case. Correct or remove it."
        )
    return names


def _in_set(case: Case, name: str) -> bool:
    return (
        name in ("all", case.set)
        or case.set == OWN
        or (name == f"{case.set}-eager" and not case.compiles)
    )


def matching(suite: Suite, pattern: str) -> list[Case]:
    """A whole name or upstream id means that case alone. Other text is a regex or a fragment."""
    text = pattern.strip()
    if not text:
        raise Error("A benchmark pattern is empty. Name a case, or leave -b out.")
    upstream = text.rpartition("::")[2]
    if exact := [c for c in suite.cases if text == c.name or upstream in c.upstream_ids]:
        return exact
    problem = "matches no case"
    for reason, ids in suite.left_out.items():
        if upstream in ids or upstream.partition("[")[0] in ids:
            raise Error(f"Upstream's {upstream} has no case here. {reason}. Choose another.")
    try:
        regex = re.compile(pattern)
    except re.error as error:
        regex = None
        problem = f"is not a valid regular expression ({error}) and is in no case's name"
    found = [
        case
        for case in suite.cases
        if text in case.name
        or (regex and regex.search(case.name))
        or any(known.startswith(f"{upstream}[") for known in case.upstream_ids)
        or (case.error and text.partition("(")[0] == case.name)
    ] or [case for case in suite.cases if _plain(text) in _plain(case.name)]
    if not found and OTHER_KIND.match(text):
        raise Error(f"{pattern!r} is no case of the suite. Give it to `asv continuous`.")
    if not found:
        raise Error(f"{pattern!r} {problem}. {_suggestion(suite, text)}")
    return found


def _plain(name: str) -> str:
    """A name as it survives a shell that took its quotes, or a hand that left out its spaces."""
    return re.sub(r"""['" ]""", "", name) or name


def _suggestion(suite: Suite, text: str) -> str:
    names = [name for case in suite.cases for name in (case.family, case.name, *case.upstream_ids)]
    names += [part for case in suite.cases for part in case.family.split(".")]
    near = difflib.get_close_matches(text, list(dict.fromkeys(names)), cutoff=0.5)
    listing = "".join(f"\n  {name}" for name in near)
    return "`torchrl-asv list` shows them all." + (f" Near matches:{listing}" if near else "")
