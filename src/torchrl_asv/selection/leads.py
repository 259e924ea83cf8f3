"""For changed functions that no case runs: the repository's tests that could time them."""

import ast
import contextlib
import functools
from collections.abc import Collection, Iterator, Sequence

from ..changes.source import MODULE, split
from ..git.command import GitError
from ..git.repository import Commit
from .sources.tests import BENCHMARKS, PREFIX, TEST_FILE, edited_tests

# Each costs a search of all tests.
MOST_FUNCTIONS, MOST_FILES = 5, 4
# A test that runs one of these names only the class.
IMPLIED = ("__init__", "__call__", "forward")


class Leads:
    def __init__(self, head: Commit, added: Collection[str]) -> None:
        """`added` holds the functions that base lacks. It cannot run a test that names one."""
        self._head = head
        self._added = [_words(name) for name in added if not name.endswith(MODULE)]
        self._tests_in = functools.cache(self._read)

    def tests_naming(self, functions: Sequence[str]) -> dict[str, str | None]:
        """For each of the first few, the shortest test that names it, if there is one."""
        named = [function for function in functions if not function.endswith(MODULE)]
        return {function: self._shortest(_words(function)) for function in named[:MOST_FUNCTIONS]}

    def may_run_on_base(self, test: str) -> bool:
        _, names = self._tests_in(split(test)[0]).get(test, (0, set()))
        return not any(words <= names for words in self._added)

    def _shortest(self, words: set[str]) -> str | None:
        found = [
            (lines, test)
            for path in self._files_with(words)[:MOST_FILES]
            for test, (lines, names) in self._tests_in(path).items()
            if words <= names and self.may_run_on_base(test)
        ]
        return min(found)[1] if found else None

    def _files_with(self, words: set[str]) -> list[str]:
        options = ["-l", "-z", "-w", "-F", "--all-match", *(f"-e{word}" for word in words)]
        try:
            found = self._head.repository.git("grep", *options, self._head.hash, "--", "*test_*.py")
        except GitError:  # nothing matches
            return []
        paths = (line.partition(":")[2] for line in found.split("\0"))
        return [path for path in paths if TEST_FILE.search(path)]

    def _read(self, path: str) -> dict[str, tuple[int, set[str]]]:
        """Each test's length and the names in it, by pytest's name for it."""
        found = {}
        with contextlib.suppress(SyntaxError, ValueError):
            for name, test in _tests(ast.parse(self._head.read(path)), path):
                nodes = list(ast.walk(test))
                names = {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes}
                found[name] = len(nodes), names
        return found


def _words(function: str) -> set[str]:
    first, *rest = split(function)[1].split(".")
    return {first, *(word for word in rest if word not in IMPLIED)}


def _tests(node: ast.Module | ast.ClassDef, prefix: str) -> Iterator[tuple[str, ast.FunctionDef]]:
    for child in node.body:
        if isinstance(child, ast.ClassDef) and child.name.startswith("Test"):
            yield from _tests(child, f"{prefix}::{child.name}")
        elif isinstance(child, ast.FunctionDef) and child.name.startswith("test"):
            yield f"{prefix}::{child.name}", child


def offered(
    base: Commit, head: Commit, unreached: Sequence[str], added: Collection[str]
) -> tuple[list[str], list[str]]:
    """Tests for the functions that no case runs, as patterns, and the functions that none names."""
    if not (unreached := [name for name in unreached if name not in added]):
        return [], []
    leads = Leads(head, added)
    found = leads.tests_naming(unreached)
    without_test = [name for name, test in found.items() if not test]
    tests = [test for test in found.values() if test]
    if without_test:
        edited = [name for name in edited_tests(base, head) if not name.startswith(BENCHMARKS)]
        tests += filter(leads.may_run_on_base, edited)
    return [PREFIX + name for name in dict.fromkeys(tests)], without_test
