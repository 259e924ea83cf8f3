"""`pytest:NODE`: one of the repository's own tests as a case."""

import contextlib
import re
from collections.abc import Mapping, Sequence

from ...builds import testing
from ...builds.builder import Build
from ...changes.outline import outline
from ...engine.context import RunContext
from ...engine.outcomes import NotMeasuredError
from ...engine.server import Server
from ...git.repository import Commit
from ...suite.cases import DEVICES, OWN, Case
from ...support.console import say
from ...support.errors import Error
from ...worker.protocol import Collect, TestSpec
from .base import Brought, CaseSource

PREFIX = "pytest:"
TEST_FILE = re.compile(r"(^|/)test_[^/]*\.py$")
BENCHMARKS = "benchmarks/"
TIMEOUT = 300


class UncollectedError(Error):
    pass


class Tests(CaseSource):
    prefix = PREFIX

    def named(self, context: RunContext, head: Build, patterns: Sequence[str]) -> list[Case]:
        return collected(context, head, [each.strip().removeprefix(PREFIX) for each in patterns])

    def brought(self, context: RunContext, base: Commit, head: Build) -> Brought:
        """The benchmark tests that head adds or edits."""
        edited = [name for name in edited_tests(base, head.commit) if name.startswith(BENCHMARKS)]
        try:
            return Brought(collected(context, head, edited))
        except UncollectedError as error:
            return Brought(notes=[f"The branch's benchmark tests are not measured: {error}"])


def collected(context: RunContext, head: Build, selectors: Sequence[str]) -> list[Case]:
    """A case for each of head's tests that pytest collects for these selectors."""
    if not selectors:
        return []
    cache = context.project.cache
    root = testing.tests_of(head.commit, cache)
    for path in (selector.partition("::")[0] for selector in selectors):
        if not ((root / path).exists() and (root / path).resolve().is_relative_to(root)):
            raise Error(
                f"{head.commit.label} has no {path}. Give a path from the top of the repository,"
                " and WORKTREE as head for a file that is not committed."
            )
    testing.packages_for(context.environment.runtime, cache)  # without pytest, this is the error
    any_test = _test_case(TestSpec(str(root), "", head.commit.hash), {})
    say(f"Collecting the tests of {head.commit.label}")
    try:
        with (
            contextlib.closing(Server(context, head, [any_test])) as server,
            server.process("pytest's collection", TIMEOUT, [any_test.module]) as process,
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
        _test_case(TestSpec(str(root), node, head.commit.hash), parameters)
        for node, parameters in nodes.items()
    ]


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
