"""Code that only moved or was renamed is no change. Anything beyond that still is."""

import textwrap

import pytest

from torchrl_asv.changes.change import edits
from torchrl_asv.changes.files import File, Outlines
from torchrl_asv.changes.source import Source
from torchrl_asv.selection.footprints import Footprint, Footprints
from torchrl_asv.suite.cases import Case

INIT, USER = "torchrl/__init__.py", "torchrl/user.py"
OLD, NEW = "torchrl/parts.py", "torchrl/parts/store.py"
STORE = """
import torch
from torchrl.tools import fast as helper
SIZE = 4
class Store(Base):
    limit = 1
    def get(self): return helper(SIZE) + self._count()
    def _count(self): return torch.ones(1)
"""
BASE = {
    INIT: "from .parts import Store",
    "torchrl/tools.py": "def fast(n): return 1\ndef slow(n): return 2",
    OLD: f"class Base:\n    def put(self): pass\n{STORE}",
    USER: "from .parts import Store, SIZE\ndef use(): return Store(), SIZE",
    "benchmarks/area.py": """
        def by_text(): return present("torchrl", "Store")
        import torchrl
        TABLE = {"row": lambda: torchrl.Store()}
        """,
}
SPLIT = {name: text for name, text in BASE.items() if name != OLD} | {
    INIT: "from .parts.store import Store",
    "torchrl/parts/__init__.py": "from .store import Store, SIZE",
    "torchrl/parts/base.py": "class Base:\n    def put(self): pass",
    NEW: f"from .base import Base\n{STORE}",
}


@pytest.fixture
def source(tmp_path):
    def make(files, *replacements):
        texts = {name: textwrap.dedent(text) for name, text in files.items()}
        for old, new in replacements:
            assert any(old in text for text in texts.values())
            texts = {name: text.replace(old, new) for name, text in texts.items()}
        return Source({n: File(t, t.encode) for n, t in texts.items()}, Outlines(tmp_path))

    return make


def reached(base, head):
    return {name for edit in edits(base, head) for name in edit.reaches if name in base.functions}


def test_a_module_that_is_split_is_no_change(source):
    assert edits(source(BASE), source(SPLIT)) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("helper(SIZE)", "helper(SIZE + 1)", f"{OLD}::Store.get"),
        ("SIZE = 4", "SIZE = 5", f"{OLD}::Store.get"),
        ("SIZE = 4", "SIZE = 5", f"{USER}::use"),
        ("fast as", "slow as", f"{OLD}::Store.get"),
        ("import torch\n", "import numpy as torch\n", f"{OLD}::Store._count"),
        ("limit = 1", "limit = 2", f"{OLD}::Store.get"),
        ("from .base import Base", "Base = object", f"{OLD}::Store.get"),
        ("    limit = 1", "    limit = 1\n    def put(self): pass", f"{OLD}::Store.get"),
        ("SIZE = 4", "SIZE = 4\nhelper = wrap(helper)", f"{OLD}::Store.get"),
        ("torch.ones(1)\n", "torch.ones(1)\nStore.get = wrap(Store.get)", f"{OLD}::Store.get"),
        ("from .parts.store import Store", "", "benchmarks/area.py::by_text"),
        ("store import Store, SIZE", "store import Store", f"{USER}::use"),
    ],
)
def test_a_change_within_a_move_is_seen(source, old, new, expected):
    assert expected in reached(source(BASE), source(SPLIT, (old, new)))


def test_an_edit_of_a_moved_function_has_its_new_name_and_reaches_it_alone(source):
    (edit,) = edits(source(BASE), source(SPLIT, ("helper(SIZE)", "helper(SIZE + 1)")))
    assert (edit.name, edit.new) == (f"{NEW}::Store.get", False)
    assert edit.reaches == {f"{OLD}::Store.get"}


def test_a_footprint_follows_its_functions(source):
    case = Case("case", "", {"version": "1"}, 0, "")
    old = frozenset({f"{OLD}::Store.get", f"{USER}::use"})
    guide = {"case": Footprint("1", old, old, {f"{OLD}::Store.get": 90})}
    found = Footprints(source(SPLIT), None, None, [guide], "").best(case)
    assert found.timed == {f"{NEW}::Store.get", f"{USER}::use"}
    assert found.shares == {f"{NEW}::Store.get": 90}


@pytest.mark.parametrize("rename", [("_count", "_tally"), ("fast", "quick"), ("Base", "Root")])
def test_a_rename_is_no_change(source, rename):
    assert edits(source(BASE), source(BASE, rename)) == []


@pytest.mark.parametrize(
    "replacements",
    [
        [("_count", "put")],  # it now overrides a method
        [("def _count", "def _tally")],  # its caller is left behind
        [("_count", "_tally"), ("ones(1)", "ones(9)")],
        [("def put", "def extra_repr")],  # only torch would call it
    ],
)
def test_a_rename_that_may_change_the_work_is_seen(source, replacements):
    assert reached(source(BASE), source(BASE, *replacements))
