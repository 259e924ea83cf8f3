"""`torchrl-asv prune` and `asv rm`: which stored results their options mean."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ..history import removal
from ..history.record import Combination, Record, case_name
from ..history.store import Store
from ..project.project import Project
from ..suite.cases import Case, Suite
from ..suite.selection import matching
from ..support.errors import Error


def prune(
    project: Project,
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
    hashes = _hashes(project, commits) if commits else None
    store = Store(project.results)
    with store.locked():
        benchmarks = store.benchmarks()
        names = _names(project, store, patterns) if patterns else None

        def doomed(record: Record, family: str, combination: Combination) -> bool:
            known = benchmarks.get(family, {}).get("param_names", ())
            values = dict(zip(known, combination, strict=False))
            return (
                machine in (None, record.machine)
                and (hashes is None or record.commit.startswith(hashes))
                and (names is None or case_name(family, combination) in names)
                and all(values.get(name) in allowed for name, allowed in wanted.items())
            )

        removal.remove(store, doomed, confirmed, " ".join(given))


def remove(project: Project, texts: Sequence[str], confirmed: bool) -> None:
    patterns = [text.partition("=")[::2] for text in texts]
    for text, (key, pattern) in zip(texts, patterns, strict=True):
        if not (key and pattern.strip()):
            raise Error(f"{text!r} lacks a value, so nothing was removed. Write NAME=PATTERN.")

    def doomed(record: Record, family: str, _: Combination) -> bool:
        facts = record.header["params"] | {"benchmark": family}
        return all(
            record.commit.startswith(pattern)
            if key == "commit_hash"
            else key in facts and fnmatchcase(str(facts[key]), pattern)
            for key, pattern in patterns
        )

    removal.remove(Store(project.results), doomed, confirmed, " ".join(texts))


def _hashes(project: Project, commits: str) -> tuple[str, ...]:
    """One revision means that commit alone. It may have left the repository."""
    if re.search(r"\.\.|\^!|\s", commits):
        if re.search(r"^\.\.|\.\.$", commits):
            raise Error(f"--commits {commits!r} lacks an end. Name both.")
        return tuple(project.repository.hashes(commits))
    if re.fullmatch(r"[0-9a-f]{7,40}", commits):
        return (commits,)
    return (project.repository.commit(commits).hash,)


def _names(project: Project, store: Store, patterns: Sequence[str]) -> set[str]:
    """Among the stored cases, which may have left the suite."""
    cases = {case.name: case for case in project.suite.cases}
    for _, record in store.records():
        for name, _, _ in record.cases():
            cases.setdefault(name, Case(name, "", {"name": name.partition("(")[0]}, 0, ""))
    stored = Suite(store.root, tuple(cases.values()))
    return {case.name for pattern in patterns for case in matching(stored, pattern)}
