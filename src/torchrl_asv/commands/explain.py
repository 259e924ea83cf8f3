"""`torchrl-asv explain`: the whole difference between two commits' profiles of a case."""

import dataclasses
import re
from collections.abc import Sequence

from ..engine.paired import Outcome, Sides
from ..git import revisions
from ..project import layout
from ..project.environment import one_environment
from ..project.project import Session
from ..report import document, render
from ..stats import causes
from ..support.console import say
from ..support.errors import Error
from .compare import build_both


def run(session: Session, base: str, head: str, patterns: Sequence[str]) -> None:
    cases = session.choose(patterns)
    with session.exclusive(), session.cache.scratch() as scratch:
        say(f"Repository {session.repository.location}")
        ends = revisions.resolve(session.repository, base, head, scratch)
        for note in ends.notes:
            say(note)
        env = one_environment(session.conf, None)
        with Sides(env.launch(), build_both(env, ends), cases, 0) as sides:
            for case in cases:
                stem = re.sub(r"[^\w.]+", "-", case.name).strip("-")
                folder = layout.state_folder("reports/profiles")
                files = [folder / f"{stem}.{side}.prof" for side in ("base", "head")]
                profiles = sides.profile(case, files)
                if isinstance(profiles, Outcome):
                    problem = next(filter(None, profiles.problems))
                    raise Error(f"{case.name} does not run on both sides: {problem}")
                print(f"\n{case.name}\n{_describe(causes.explain(profiles[0], profiles[1]))}")
                print(f"Profiles, for pstats or snakeviz:\n  {files[0]}\n  {files[1]}")


def _describe(explanation: causes.Explanation) -> str:
    lines = [document.counts(explanation.python_calls, explanation.tensor_operations)]
    lines.append("Functions, with the change in their own time as a share of one call on base:")
    lines += [
        f"  {render.plain(document.suspect_line(dataclasses.asdict(suspect)))}"
        for suspect in explanation.suspects
        if suspect.touched or abs(suspect.share) >= 0.0005
    ]
    if changed := {
        name: pair for name, pair in explanation.operations.items() if pair[0] != pair[1]
    }:
        lines.append("Tensor operations:")
        lines += [f"  {name}: {old} to {new}" for name, (old, new) in changed.items()]
    return "\n".join(lines)
