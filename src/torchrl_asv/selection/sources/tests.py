"""`pytest:NODE`: one of the repository's own tests as a case. With `@FUNCTION`, its time there."""

import contextlib
import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence

from ...builds import testing
from ...builds.builder import Build
from ...builds.cache import Cache
from ...changes.outline import outline
from ...changes.source import Source, split
from ...engine.context import RunContext
from ...engine.outcomes import NotMeasuredError
from ...engine.server import Server
from ...git.repository import Commit
from ...stats.measures import IN_OTHER_FUNCTION, IN_TIMED_FUNCTION
from ...suite.cases import DEVICES, OWN, Case
from ...support.console import say
from ...support.errors import Error
from ...worker.protocol import Collect, InFunctionSpec, TestSpec
from ..analyzer import ChangeAnalyzer
from .base import Brought, CaseSource

PREFIX = "pytest:"
TEST_FILE = re.compile(r"(^|/)test_[^/]*\.py$")
BENCHMARKS = "benchmarks/"
# The function that ends a case's name. A parameter's id may hold the sign too.
AT = re.compile(r"@([^@\[\]]*)$")
TIMEOUT, TIMEOUT_UNASKED = 300, 40


class UncollectedError(Error):
    pass


class Tests(CaseSource):
    prefix = PREFIX

    def named(
        self, context: RunContext, head: Build, patterns: Sequence[str], base: Commit | None
    ) -> list[Case]:
        selectors = [each.strip().removeprefix(PREFIX) for each in patterns]
        found = collected(context, head, [each for each in selectors if not AT.search(each)])
        for at in filter(None, map(AT.search, selectors)):
            found += _named_in_function(context, head, base, at.string[: at.start()], at[1])
        return found

    def brought(self, context: RunContext, base: Commit, head: Build) -> Brought:
        """The benchmark tests that head adds or edits."""
        edited = [name for name in edited_tests(base, head.commit) if name.startswith(BENCHMARKS)]
        try:
            return Brought(collected(context, head, edited))
        except UncollectedError as error:
            return Brought(notes=[f"The branch's benchmark tests are not measured: {error}"])


def collected(
    context: RunContext, head: Build, selectors: Sequence[str], commit: Commit | None = None
) -> list[Case]:
    """A case for each test that pytest collects for these selectors: head's, or the commit's."""
    if not selectors:
        return []
    cache = context.project.cache
    commit = commit or head.commit
    root = testing.tests_of(commit, cache)
    for path in (selector.partition("::")[0] for selector in selectors):
        if not ((root / path).exists() and (root / path).resolve().is_relative_to(root)):
            raise Error(
                f"{commit.label} has no {path}. Give a path from the top of the repository,"
                " and WORKTREE as head for a file that is not committed."
            )
    testing.packages_for(context.environment.runtime, cache)  # without pytest, this is the error
    one = any_test(commit, cache)
    say(f"Collecting the tests of {commit.label}")
    try:
        with (
            contextlib.closing(Server(context, head, [one])) as server,
            server.process("pytest's collection", TIMEOUT, [one.module]) as process,
        ):
            nodes = process.ask(Collect(str(root), selectors))
    except NotMeasuredError as problem:
        lacking = "No module named" in f"{problem} {problem.output}"
        remedy = "Add the package to `matrix` in asv.conf.json." if lacking else "Correct that."
        cause = next(iter(re.findall(r"^E +(\w.*)", problem.output, re.MULTILINE)[-1:]), problem)
        raise UncollectedError(
            f"pytest cannot collect {' '.join(selectors)}: {cause}. {remedy}"
        ) from None
    if not nodes:
        raise UncollectedError(f"pytest skips all of {' '.join(selectors)} here. Name other tests.")
    return [
        _test_case(TestSpec(str(root), node, commit.hash), parameters)
        for node, parameters in nodes.items()
    ]


def any_test(commit: Commit, cache: Cache) -> Case:
    """What a server needs to know to import for all of them."""
    return _test_case(TestSpec(str(testing.tests_of(commit, cache)), "", commit.hash), {})


@dataclasses.dataclass(frozen=True)
class InFunctions:
    """Makes the cases that are a test's time in one function of the `source`."""

    cache: Cache
    source: Source
    # The functions that the suite times, by their qualified names, which stay when they move.
    timed: Collection[str]
    unasked: bool

    def case(self, commit: Commit, node: str, function: str) -> Case:
        root = str(testing.tests_of(commit, self.cache))
        case = _test_case(InFunctionSpec(root, node, commit.hash, function, self.unasked), {})
        qualname = split(function)[1]
        suffix = f"@{qualname if len(self.named(qualname)) == 1 else function}"
        timeout = TIMEOUT_UNASKED if self.unasked else TIMEOUT
        return dataclasses.replace(
            case,
            name=case.name + suffix,
            benchmark=case.benchmark | {"name": case.family + suffix, "timeout": timeout},
            floor=IN_TIMED_FUNCTION if qualname in self.timed else IN_OTHER_FUNCTION,
        )

    def named(self, typed: str) -> list[str]:
        ours = (name for name in self.source.functions if name.startswith("torchrl/"))
        return [name for name in ours if name == typed or name.endswith(f"::{typed}")]


def node_of(case: Case) -> str:
    assert isinstance(case.spec, TestSpec)
    return case.spec.node


def _named_in_function(
    context: RunContext, head: Build, base: Commit | None, selector: str, typed: str
) -> list[Case]:
    """Base's copy of a test is the likelier to pass on both sides."""
    reader = ChangeAnalyzer(context)
    maker = InFunctions(
        context.project.cache, reader.source(head.commit), reader.timed_names(), unasked=False
    )
    if len(functions := maker.named(typed)) != 1:
        choice = f"Write one of {', '.join(functions)}." if functions else "Write Class.method."
        number = "several functions" if functions else "no function"
        raise Error(f"TorchRL at {head.commit.label} has {number} named {typed!r}. {choice}")
    found, commit = [], base
    with contextlib.suppress(Error):
        found = collected(context, head, [selector], base) if base else []
    if not (found and commit):
        found, commit = collected(context, head, [selector]), head.commit
    return [maker.case(commit, node_of(case), functions[0]) for case in found]


def _test_case(spec: TestSpec, parameters: Mapping[str, str]) -> Case:
    name = PREFIX + spec.node
    benchmark = {
        "name": name.partition("[")[0],
        "type": "time",
        "unit": "seconds",
        "param_names": list(parameters),
        "params": [[value] for value in parameters.values()],
        "timeout": TIMEOUT,
        "version": spec.commit,
    }
    about = "One of the repository's own tests."
    return Case(name, spec, benchmark, 0, about, OWN, devices=DEVICES)


def edited_tests(base: Commit, head: Commit) -> list[str]:
    """The test functions that head adds or edits, as pytest names them."""
    found = []
    for path, blob in head.files.items():
        if TEST_FILE.search(path) and base.files.get(path) != blob:
            old, new = (
                outline(c.read(path).encode(errors="surrogateescape"), "").functions
                for c in (base, head)
            )
            found += [
                f"{path}::{name.replace('.', '::')}"
                for name, function in new.items()
                if re.fullmatch(r"(Test\w*\.)*test\w*", name) and old.get(name) != function
            ]
    return found
