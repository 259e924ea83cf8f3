"""Ranks the test functions of a tree by how likely each is to execute some statements."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..changes.source import Source, owner_of, split
from .reserves import parts_of
from .sources.tests import BENCHMARKS

# Parsing all tests would take seconds, and pytest has the last word on what is one.
DEFINITION = re.compile(r"^(?:class (\w+)|( {4})?(?:async )?def (\w+))", re.MULTILINE)
WORD = re.compile(r"[A-Za-z_]\w+")
# What a name counts for: the function's own, or its class's; that of a subclass or of a caller.
OWN, KIN = 1.0, 0.5
# What a word of the statements counts for; and a name that is only in a helper of the test.
GUARD, THROUGH_HELPER = 0.5, 0.6
# The cost of each doubling of a test's words. A short test is quick, and is about what it names.
LENGTH = 0.4
CALLER_STEPS, MOST_CALLERS = 2, 40
# A test that runs one of these names only the class.
IMPLIED = ("__init__", "__call__", "__new__", "forward")


@dataclass(frozen=True)
class Lead:
    """The names that a test may have if it executes some statements of a function."""

    # It needs one of these, each with its weight.
    anchors: Mapping[str, float]
    others: Mapping[str, float]
    # The words of the statements and of the conditions that guard them, in small letters.
    parts: frozenset[str]


@dataclass(frozen=True)
class _Test:
    node: str
    words: frozenset[str]
    # Those of the helpers and fixtures that it names, and of its class.
    around: frozenset[str]


def lead_to(function: str, words: Collection[str], source: Source) -> Lead:
    anchors: dict[str, float] = {}
    others = dict.fromkeys(words, GUARD)
    owners, weight = {owner_of(function)}, OWN
    for _ in range(CALLER_STEPS + 1):
        for owner in sorted(owners):
            for heir in source.descendants.get(owner, ()):
                anchors.setdefault(_bare(heir), weight if heir == owner else weight * KIN)
            anchors.setdefault(_bare(owner), weight)
        callers = {caller for owner in owners for caller in source.namers.get(owner, ())}
        owners = set(sorted(map(owner_of, callers))[:MOST_CALLERS])
        weight *= KIN * KIN
    if (method := _bare(function)) not in IMPLIED:
        others |= dict.fromkeys([method, method.strip("_")], OWN)
    return Lead(anchors, others, frozenset(parts_of([*words, method])))


class TestIndex:
    def __init__(self, root: Path) -> None:
        self._root = root

    def ranked(self, lead: Lead, most: int, among: Collection[str] | None) -> list[str]:
        tests = (test for test in self._tests if among is None or test.node in among)
        scores = {test.node: score for test in tests if (score := self._score(test, lead))}
        return sorted(scores, key=lambda node: (-scores[node], node))[:most]

    def _score(self, test: _Test, lead: Lead) -> float | None:
        def worth(name: str, weight: float) -> float:
            closeness = 1 if name in test.words else THROUGH_HELPER
            return weight * closeness * self._rarity[name]

        def among(names: Mapping[str, float]) -> list[float]:
            return [worth(n, w) for n, w in names.items() if n in test.words or n in test.around]

        if not (anchors := among(lead.anchors)):
            return None
        named_for = len(lead.parts & parts_of([test.node]))
        score = 2 * max(anchors) + sum(among(lead.others)) + named_for
        return score - LENGTH * math.log2(len(test.words))

    @cached_property
    def _rarity(self) -> dict[str, float]:
        holders = Counter(word for test in self._tests for word in test.words | test.around)
        return {word: 1 + math.log(len(self._tests) / number) for word, number in holders.items()}

    @cached_property
    def _tests(self) -> list[_Test]:
        paths = {
            path.relative_to(self._root).as_posix(): path for path in self._root.rglob("test_*.py")
        }
        return [
            test
            for name, path in sorted(paths.items())
            if not name.startswith(BENCHMARKS) and path.is_file()
            for test in _tests_in(name, path.read_text("utf-8", "replace"))
        ]


def _tests_in(file: str, text: str) -> Iterator[_Test]:
    blocks, owner = {}, ""
    found = list(DEFINITION.finditer(text))
    starts = [_with_decorators(text, each.start()) for each in found]
    for each, start, end in zip(found, starts, [*starts[1:], len(text)], strict=False):
        class_name, is_method, name = each.groups()
        owner = class_name or (owner if is_method else "")
        if owner or not is_method:
            blocks[owner, name or ""] = frozenset(WORD.findall(text, start, end))
        elif blocks:  # it is defined within the function before it
            blocks[next(reversed(blocks))] |= frozenset(WORD.findall(text, start, end))
    for (owner, name), words in blocks.items():
        if name.startswith("test") and (not owner or owner.startswith("Test")):
            helpers = [(place, word) for word in words - {name} for place in (owner, "")]
            around = [blocks.get(key, frozenset()) for key in (*helpers, (owner, ""))]
            node = "::".join(filter(None, (file, owner, name)))
            yield _Test(node, words, frozenset().union(*around))


def _with_decorators(text: str, start: int) -> int:
    """They follow the last empty line before a definition."""
    gap = text.rfind("\n\n", 0, start)
    return gap if gap >= 0 and text[gap:start].lstrip().startswith("@") else start


def _bare(node: str) -> str:
    return split(node)[1].rpartition(".")[2]
