"""Which statements of an edited function count as changed, and that probes change no behaviour."""

import sys
import textwrap

import pytest

from torchrl_asv.changes.change import edits
from torchrl_asv.changes.files import File, Outlines
from torchrl_asv.changes.source import Source
from torchrl_asv.changes.statements import BASE, HEAD, Statements
from torchrl_asv.report.statements import ChangedStatement, unexecuted
from torchrl_asv.worker import probes

PATH = "torchrl/work.py"
OLD = '''\
def work(items, scale=1):
    """Doc."""
    total = 0
    for item in items:
        if item > 2:
            total += item * scale
        else:
            total -= 1
    try:
        yield total
    finally:
        items.clear()
'''


@pytest.fixture
def compared(tmp_path):
    def source(text):
        data = textwrap.dedent(text).encode()
        return Source({PATH: File(str(hash(data)), lambda: data)}, Outlines(tmp_path))

    def statements(*replacements, old=OLD):
        new = old
        for old_text, new_text in replacements:
            assert old_text in new
            new = new.replace(old_text, new_text)
        base, head = source(old), source(new)
        return Statements(base, head, edits(base, head))

    return statements


CONSTANTS = """\
WAIT = 0
LONGER = WAIT * 2
def work(kind):
    if kind == "a":
        sleep(WAIT)
    elif kind > LONGER:
        sleep(1)
class Base:
    def close(self):
        self.flush()
        sleep(self.patience)
class Worker(Base):
    patience: int = 3
    def __init__(self, patience, wait=WAIT):
        self.patience = patience
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("WAIT = 0", "WAIT = 1", [5, 6, 14]), ("* 2", "* 3", [6]), ("int = 3", "int = 4", [11])],
)
def test_a_statement_that_reads_a_changed_constant_is_changed(compared, old, new, expected):
    statements = compared((old, new), old=CONSTANTS)
    assert lines(statements, BASE) == lines(statements) == expected


def lines(statements, side=HEAD):
    return sorted(each.first for each in statements.changed.values() if each.side == side)


@pytest.mark.parametrize(
    ("old", "new", "on_base", "on_head"),
    [
        ("Doc.", "Other\n    words.", [], []),
        ("total = 0", "total: int = 0  # A comment.", [], []),
        ("total -= 1", "total -= 2", [8], [8]),
        ("item > 2", "item > 3", [5], [5]),
        ("total = 0", "total = 0\n    more = 1", [], [4]),
        ("    total = 0\n", "", [3], [3]),
        ("        else:\n            total -= 1\n", "", [8], [5]),
        ("    finally:", "    except OSError:\n        return\n    finally:", [9], [9, 12]),
        ("    finally:", "    except:\n        pass\n    finally:", [9], [9]),
        ("for item in items:", "def each(item):", [4, 5, 6, 8], [4, 5, 6, 8]),
        ("scale=1", "scale=2", [1], [1]),
        ("items.clear()", "del items[:]", [12], [12]),
    ],
)
def test_only_what_differs_is_changed(compared, old, new, on_base, on_head):
    statements = compared((old, new))
    assert (lines(statements, BASE), lines(statements)) == (on_base, on_head)


@pytest.mark.parametrize(
    ("old", "new", "only_decides"),
    [
        ("item > 2", "item > 2 and scale", True),
        ("scale=1", "scale=1, verbose=False", True),
        ("item > 2", "(scale := item) > 2", False),
        ("scale=1", "scale=2", False),
        ("scale=1", "first=0, scale=1", False),
    ],
)
def test_what_only_decides(compared, old, new, only_decides):
    changed = compared((old, new)).on_head().values()
    assert [each.only_decides for each in changed] == [only_decides]


@pytest.fixture
def probed(monkeypatch):
    def function(statements):
        monkeypatch.setitem(sys.modules, probes.MODULE, probes)
        probes._use(bytearray(8 * probes.ROWS * (len(statements.functions) + 1)))
        exec(statements.probed_files(HEAD)[PATH], module := {})
        return module["work"]

    return function


def counts(statements):
    return {each.first: probes.entries[probe] for probe, each in statements.on_head().items()}


def test_probed_code_does_the_same_and_counts_what_ran(compared, probed):
    statements = compared(("item > 2", "item > 1"), ("total -= 1", "total -= 5"))
    work, items = probed(statements), [1, 2, 3]
    assert (list(work(items)), items, work.__doc__) == ([0], [], "Doc.")
    assert counts(statements) == {5: 3, 8: 1}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("        else:\n            total -= 1\n", "", {5: 2}),
        ("total += item * scale", "pass", {6: 1}),
    ],
)
def test_a_removal_counts_as_often_as_what_is_gone_would(compared, probed, old, new, expected):
    statements = compared((old, new))
    list(probed(statements)([1, 2, 3]))
    assert counts(statements) == expected


def test_another_choice_among_definitions_is_not_hidden_by_an_edit_of_one(compared):
    old = "if A:\n    def work(): return 1\nelse:\n    def work(): return 2\n"
    assert lines(compared(("A", "B"), ("2", "3"), old=old)) == [2, 4, 4]


@pytest.mark.parametrize(("way_out", "raises"), [("return", False), ("print()", True)])
def test_only_a_block_without_a_way_out_leads_to_its_raise(compared, way_out, raises):
    old = f"def work(x):\n    x += 1\n    if x: {way_out}\n    raise ValueError\n"
    assert [each.raises for each in compared(("1", "2"), old=old).on_head().values()] == [raises]


def test_neighbours_make_one_range():
    rows = [(3, False), (4, False), (6, False), (7, True), (8, False), (20, False)]
    found = unexecuted([ChangedStatement("f", PATH, n, n, measured) for n, measured in rows])
    assert [(each.first, each.last) for each in found] == [(3, 6), (8, 8), (20, 20)]
