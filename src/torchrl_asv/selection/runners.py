"""The cases that run a function, by the footprints that a suite ships."""

import difflib
from collections.abc import Collection, Mapping

from ..changes.source import MODULE, split
from ..report.runners import Runner, RunnersReport
from .footprints import Footprint


def cases_running(typed: str, footprints: Mapping[str, Footprint]) -> RunnersReport:
    known = set[str]().union(*(each.functions for each in footprints.values()))
    known = {name for name in known if not name.endswith(MODULE)}
    functions = _matching(typed.strip().removesuffix("()"), known)
    cases = []
    for name, footprint in footprints.items():
        if hit := sorted(functions & footprint.functions):
            best = max(hit, key=lambda f: (f in footprint.timed, footprint.shares.get(f, 0)))
            share = footprint.shares.get(best, 0) / 100
            cases.append(Runner(name, best, share, set_up_only=best not in footprint.timed))
    cases.sort(key=lambda case: (case.set_up_only, -case.share, case.name))
    names = sorted({part for name in known for part in _names(name)[1:3]}) if not cases else []
    near = difflib.get_close_matches(typed, names)
    return RunnersReport(typed, sorted(functions), cases, near)


def _matching(typed: str, known: Collection[str]) -> set[str]:
    """Those with that name; or else those whose name or path holds it, in any case."""
    if whole := {name for name in known if typed in _names(name)}:
        return whole
    part = typed.lower()
    if found := {name for name in known if part in split(name)[1].lower()}:
        return found
    if found := {name for name in known if any(part in each.lower() for each in _names(name))}:
        return found
    # As users import it: torchrl.envs.step_mdp.
    package, _, rest = typed.partition(".")
    public = (name for name in known if name.startswith(f"{package}/"))
    return {name for name in public if f".{rest}".endswith(f".{split(name)[1]}")}


def _names(function: str) -> tuple[str, str, str, str]:
    """In full, within its module, bare, and dotted."""
    path, name = split(function)
    dotted = f"{path.removesuffix('.py').replace('/', '.')}.{name}"
    return function, name, name.rpartition(".")[2], dotted
