"""`torchrl-asv prune`: which stored results its options mean."""

import re
from collections.abc import Sequence

from ..history import prune
from ..history.record import Combination, Record, case_name
from ..project.project import Session
from ..suite.cases import Case, Suite
from ..suite.selection import matching
from ..support.errors import Error


def run(
    session: Session,
    patterns: Sequence[str],
    parameters: Sequence[str],
    commits: str | None,
    machine: str | None,
    confirmed: bool,
) -> None:
    """A result goes when it matches every kind of option that is given."""
    given = [*patterns, *parameters, *(text for text in (commits, machine) if text is not None)]
    if not given or not all(text.strip() for text in given):
        raise Error("Say what to remove, with no empty value: -b, --param, --commits or --machine.")
    wanted: dict[str, set[str]] = {}
    for text in parameters:
        name, _, value = text.partition("=")
        if not value:
            raise Error(f"--param {text!r} lacks a value. Write NAME=VALUE, as in storage=list.")
        wanted.setdefault(name, set()).update([value, repr(value)])
    hashes = _hashes(session, commits) if commits else None
    with session.store.locked():
        benchmarks = session.store.benchmarks()
        names = _names(session, patterns) if patterns else None

        def doomed(record: Record, family: str, combination: Combination) -> bool:
            known = benchmarks.get(family, {}).get("param_names", ())
            values = dict(zip(known, combination, strict=False))
            return (
                machine in (None, record.machine)
                and (hashes is None or record.commit.startswith(hashes))
                and (names is None or case_name(family, combination) in names)
                and all(values.get(name) in allowed for name, allowed in wanted.items())
            )

        prune.prune(session.store, doomed, confirmed, " ".join(given))


def _hashes(session: Session, commits: str) -> tuple[str, ...]:
    """One revision means that commit alone. It may have left the repository."""
    if re.search(r"\.\.|\^!|\s", commits):
        if re.search(r"^\.\.|\.\.$", commits):
            raise Error(f"--commits {commits!r} lacks an end. Name both.")
        return tuple(session.repository.hashes(commits))
    if re.fullmatch(r"[0-9a-f]{7,40}", commits):
        return (commits,)
    return (session.repository.commit(commits).hash,)


def _names(session: Session, patterns: Sequence[str]) -> set[str]:
    """Among the stored cases, which may have left the suite."""
    cases = {case.name: case for case in session.suite.cases}
    for _, record in session.store.records():
        for name, _, _ in record.cases():
            cases.setdefault(name, Case(name, "", {"name": name.partition("(")[0]}, 0, ""))
    stored = Suite(session.store.root, tuple(cases.values()))
    return {case.name for pattern in patterns for case in matching(stored, pattern)}
