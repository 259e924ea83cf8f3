"""Which stored results the options of `show`, `compare`, `prune` and `rm` mean."""

import contextlib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..git.repository import Commit
from ..project.project import Project
from ..stats.direction import higher_is_better
from ..suite.cases import Case, Suite
from ..suite.patterns import matching
from ..support.errors import Error
from .record import Combination, Record, case_name
from .removal import Matches
from .results import Result, Results
from .store import Store
from .timelines import Revision, point_of


@dataclass(frozen=True)
class ResultFilter:
    """None stands for any."""

    machine: str | None
    environments: Collection[str] | None


def results_of(store: Store, commit: Commit, wanted: ResultFilter) -> Results:
    with store.locked():
        benchmarks = store.benchmarks()
        records = [record for _, record in store.records(wanted.machine, [commit.hash])]
    found: Results = {}
    revision = Revision(commit.hash, 0, 0, "", ())
    for record in records:
        environment = record.header["env_name"]
        if wanted.environments is not None and environment not in wanted.environments:
            continue
        results = found[record.machine, environment] = {}
        for name, row, combination in record.cases():
            cell = row.cells[combination]
            benchmark = benchmarks.get(name.partition("(")[0], {})
            results[name] = Result(
                point_of(revision, cell),
                benchmark.get("unit", ""),
                higher_is_better(benchmark),
                (row.version, cell.recipe),
                cell,
            )
    if not found:
        where = f" on {wanted.machine}" if wanted.machine else ""
        raise Error(f"{store.root} has no results of {commit.label}{where}. `asv run` stores some.")
    return found


def names_matching(project: Project, stored: Iterable[str], patterns: Sequence[str]) -> set[str]:
    """The cases that the patterns mean, among the suite's and those that may have left it."""
    cases = {name: Case.named(name) for name in stored}
    with contextlib.suppress(Error):  # results can be read without their suite
        cases |= {case.name: case for case in project.suite.cases}
    suite = Suite(project.results, tuple(cases.values()))
    return {case.name for pattern in patterns for case in matching(suite, pattern)}


@dataclass(frozen=True)
class PruneOptions:
    patterns: Sequence[str]
    parameters: Sequence[str]
    commits: str | None
    machine: str | None

    @property
    def given(self) -> list[str]:
        others = [text for text in (self.commits, self.machine) if text is not None]
        return [*self.patterns, *self.parameters, *others]


def for_prune(project: Project, store: Store, options: PruneOptions) -> Matches:
    """A result matches when it fits every kind of option that is given."""
    if not options.given or not all(text.strip() for text in options.given):
        raise Error("Say what to remove, with no empty value: -b, --param, --commits or --machine.")
    allowed: dict[str, set[str]] = {}
    for text in options.parameters:
        name, _, value = text.partition("=")
        if not value:
            raise Error(f"--param {text!r} lacks a value. Write NAME=VALUE, as in storage=list.")
        allowed.setdefault(name, set()).update([value, repr(value)])
    hashes = _hashes(project, options.commits) if options.commits else None
    benchmarks, names = store.benchmarks(), None
    if options.patterns:
        stored = {name for _, record in store.records() for name, _, _ in record.cases()}
        names = names_matching(project, stored, options.patterns)

    def matches(record: Record, family: str, combination: Combination) -> bool:
        parameters = benchmarks.get(family, {}).get("param_names", ())
        values = dict(zip(parameters, combination, strict=False))
        return (
            options.machine in (None, record.machine)
            and (hashes is None or record.commit.startswith(hashes))
            and (names is None or case_name(family, combination) in names)
            and all(values.get(name) in wanted for name, wanted in allowed.items())
        )

    return matches


def for_rm(texts: Sequence[str]) -> Matches:
    """`texts` are asv's patterns, each NAME=PATTERN."""
    patterns = [text.partition("=")[::2] for text in texts]
    for text, (key, pattern) in zip(texts, patterns, strict=True):
        if not (key and pattern.strip()):
            raise Error(f"{text!r} lacks a value, so nothing was removed. Write NAME=PATTERN.")

    def fits(record: Record, family: str, key: str, pattern: str) -> bool:
        if key == "commit_hash":
            return record.commit.startswith(pattern)
        facts = record.header["params"] | {"benchmark": family}
        return key in facts and fnmatchcase(str(facts[key]), pattern)

    return lambda record, family, _: all(fits(record, family, *pattern) for pattern in patterns)


def _hashes(project: Project, commits: str) -> tuple[str, ...]:
    """The commits of a range, or one commit, which may have left the repository."""
    if re.search(r"\.\.|\^!|\s", commits):
        if re.search(r"^\.\.|\.\.$", commits):
            raise Error(f"--commits {commits!r} lacks an end. Name both.")
        return tuple(project.repository.hashes(commits))
    if re.fullmatch(r"[0-9a-f]{7,40}", commits):
        return (commits,)
    return (project.repository.commit(commits).hash,)
