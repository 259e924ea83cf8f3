"""Which of TorchRL's public classes or edited functions the cases run, and why not the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from ..changes.history import edited_functions
from ..changes.reach import set_up_only, unreached
from ..changes.source import Source, owner_of, split
from ..engine.context import RunContext
from ..git.repository import Commit
from ..report.coverage import NOT_YET, ClassCoverage, CoveredClass, EditCoverage
from ..suite.discovery import reasons_in
from ..support.console import say
from ..support.progress import Progress
from .analyzer import ChangeAnalyzer, on_lines

# In the suite's folder: reasons, each with patterns of dotted names.
REASONS = "uncovered.json"
ABSTRACT = "Abstract"
NO_METHODS = "No hot path: it defines no method"


class Coverage:
    """What all cases run on one commit. It traces those that have no valid footprint."""

    def __init__(self, context: RunContext, commit: Commit) -> None:
        self._project = context.project
        self._analyzer = ChangeAnalyzer(context)
        cases = context.project.runnable()
        self._build = context.environment.builder.build(commit)
        known = self._analyzer.renewed(self._build, cases)
        for case, reason in known.failures.items():
            say(f"{case.name} could not be traced, and is not counted: {reason}")
        self._source = known.source
        self._untraced = [case.name for case in known.failures]
        traced = {case.name: found for case in cases if (found := known.current(case))}
        # The functions that each case runs in its calls, and all that it runs.
        self.runs = {name: found.timed for name, found in traced.items()}
        self._touches = {name: found.functions for name, found in traced.items()}

    def of_classes(self) -> ClassCoverage:
        reasons = reasons_in(self._project.suite_folder / REASONS, "patterns")
        classes = _classes(self._source, self.runs, self._touches, reasons)
        return ClassCoverage(list(classes), self._untraced)

    def of_edits(self, commits: Sequence[Commit]) -> EditCoverage:
        """`commits` are a line, oldest first, that ends at ours."""
        changed = sorted(edited_functions(self._sources(commits)))
        missed = unreached(changed, self.runs.values())
        in_setup = set_up_only(missed, self._touches.values())
        statements = self._analyzer.statements(commits[0], commits[-1])
        cases = [
            c
            for c in self._project.runnable()
            if statements.probed & self._touches.get(c.name, frozenset())
        ]
        executed = self._analyzer.executed(statements, self._build, cases)
        lines = on_lines(statements, {probe for _, probes in executed for probe in probes})
        return EditCoverage(changed, missed, in_setup, self._untraced, lines)

    def _sources(self, commits: Sequence[Commit]) -> Iterator[Source]:
        with Progress() as progress:
            for done, commit in enumerate(commits):
                progress.show(f"Reading commit {done + 1} of {len(commits)}")
                yield self._analyzer.source(commit)


def _classes(
    source: Source,
    runs: Mapping[str, frozenset[str]],
    touches: Mapping[str, frozenset[str]],
    reasons: Mapping[str, Sequence[str]],
) -> Iterator[CoveredClass]:
    """Each public class, with the cases whose calls run one of its own methods."""
    set_up = {owner_of(function) for function in frozenset[str]().union(*touches.values())}
    users = defaultdict(list)
    for case, functions in runs.items():
        for owner in set(map(owner_of, functions)):
            users[owner].append(case)
    for class_ in source.classes:
        path, name = split(class_)
        if path.startswith("torchrl/") and not name.startswith("_") and "." not in name:
            module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            dotted, cases = f"{module}.{name}", users[class_]
            reason = None if cases else _reason(source, class_, dotted, reasons)
            yield CoveredClass(dotted, cases, reason, not cases and class_ in set_up)


def _reason(source: Source, class_: str, dotted: str, reasons: Mapping[str, Sequence[str]]) -> str:
    for reason, patterns in reasons.items():
        if any(fnmatchcase(dotted, pattern) for pattern in patterns):
            return reason
    if not (methods := source.methods.get(class_)):
        return NO_METHODS
    read = {name for method in methods for name in source.functions[method].reads}
    return ABSTRACT if any(name.endswith("abstractmethod") for name in read) else NOT_YET
