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
    found = Footprints(source(SPLIT), None, [guide], "").best(case)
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
        [("_count", "__len__")],  # Python now calls it
        [("def put", "def extra_repr")],  # only torch would call it
    ],
)
def test_a_rename_that_may_change_the_work_is_seen(source, replacements):
    assert reached(source(BASE), source(BASE, *replacements))


STATE, HOME = "torchrl/state.py", "torchrl/home.py"
WARM, LOOKUP = "def warm(): X.update(a=1)\n", "def lookup(): return X\n"
SETTER = "def warm():\n    global X\n    X = 1\n"


@pytest.mark.parametrize(
    "value",
    [
        "{}",
        "[]",
        "dict()",
        "Cache()",
        "({}, 1)",
        "{k: 0 for k in 'a'}",
        "make()()",
        "SEEN[:]",
        "torch.compile(len)",
    ],
)
@pytest.mark.parametrize("moves", [WARM, LOOKUP])
def test_a_function_that_moves_away_from_shared_state_is_an_edit(source, value, moves):
    whole = f"X = {value}\n{WARM}{LOOKUP}"
    head = {STATE: whole.replace(moves, ""), HOME: f"X = {value}\n{moves}"}
    assert reached(source({STATE: whole}), source(head)) == {f"{STATE}::warm", f"{STATE}::lookup"}


@pytest.mark.parametrize(
    "setter",
    [
        SETTER,
        "def warm(): globals()['X'] = 1\n",
        "def warm(key): globals()[key] = 1\n",
        "def warm(): globals().update(X=1)\n",
        "def warm(): sys.modules[__name__].X = 1\n",
        "def warm(key): setattr(sys.modules[__name__], key, 1)\n",
        "def warm(key):\n    from torchrl import state\n    setattr(state, key, 1)\n",
        "def warm():\n    from torchrl import state\n    state.X = 1\n",
        "def warm():\n    import torchrl.state\n    setattr(torchrl.state, 'X', 1)\n",
    ],
)
@pytest.mark.parametrize("binding", ["from .state import X", "from .state import *", "X = 0"])
def test_a_reader_that_no_longer_sees_a_setter_is_an_edit(source, setter, binding):
    base = {STATE: f"X = 0\n{setter}{LOOKUP}"}
    head = {STATE: f"X = 0\n{setter}", HOME: f"{binding}\n{LOOKUP}"}
    assert f"{STATE}::lookup" in reached(source(base), source(head))


@pytest.mark.parametrize(
    ("base", "head"),
    [
        # The setter leaves, with or without the name.
        ({STATE: f"X = 0\n{SETTER}{LOOKUP}"}, {STATE: f"X = 0\n{LOOKUP}", HOME: SETTER}),
        (
            {STATE: f"X = 0\n{SETTER}{LOOKUP}"},
            {STATE: f"from .home import X\n{LOOKUP}", HOME: f"X = 0\n{SETTER}"},
        ),
        # What is rebound is a function.
        (
            {STATE: f"def X(): pass\n{SETTER}{LOOKUP}"},
            {STATE: f"def X(): pass\n{SETTER}", HOME: f"from .state import X\n{LOOKUP}"},
        ),
        # Two caches become one.
        (
            {STATE: f"X = {{}}\n{LOOKUP}", HOME: f"X = {{}}\n{WARM}"},
            {HOME: f"X = {{}}\n{WARM}{LOOKUP}"},
        ),
        # The state has a second name.
        (
            {STATE: f"C = {{}}\nX = C\n{WARM}{LOOKUP}"},
            {STATE: f"C = {{}}\nX = C\n{WARM}", HOME: f"C = {{}}\nX = C\n{LOOKUP}"},
        ),
        ({STATE: "def lookup(): return globals()[k]"}, {HOME: "def lookup(): return globals()[k]"}),
        (
            {STATE: "def find(): return globals()[k]\ndef lookup(): pass"},
            {STATE: "def find(): return globals()[k]", HOME: "def lookup(): pass"},
        ),
    ],
)
def test_other_moves_that_change_what_a_function_finds(source, base, head):
    assert f"{STATE}::lookup" in reached(source(base), source(head))


@pytest.mark.parametrize(
    ("value", "writer", "old_file", "new_file"),
    [
        ("{}", WARM, "{X}{writer}", "from .state import X\n{lookup}"),
        ("{}", WARM, "from .home import X\n{writer}", "{X}{lookup}"),
        ("{}", WARM, "", "{X}{writer}{lookup}"),
        ("0", SETTER, "", "{X}{writer}{lookup}"),
        ("(1, 'a')", WARM, "{X}{writer}", "{X}{lookup}"),
        ("find_spec('gym') is not None", WARM, "{X}{writer}", "{X}{lookup}"),
        ("re.compile('a')", WARM, "{X}{writer}", "{X}{lookup}"),
        ("typing.TypeVar('X')", WARM, "{X}{writer}", "{X}{lookup}"),
    ],
)
def test_a_move_that_keeps_state_shared_or_copies_a_constant_is_no_change(
    source, value, writer, old_file, new_file
):
    parts = {"X": f"X = {value}\n", "writer": writer, "lookup": LOOKUP}
    base = source({STATE: "".join(parts.values())})
    head = source({STATE: old_file.format(**parts), HOME: new_file.format(**parts)})
    assert reached(base, head) == set()


@pytest.mark.parametrize(
    "seeker",
    [
        "try:\n    from .state import lookup\nexcept ImportError:\n    lookup = None",
        "try:\n    from .state import lookup as fast\nexcept ImportError:\n    pass",
        "def find():\n    from .state import lookup\n    return lookup()",
        "from . import state\ndef find(): return state.lookup()",
        "from . import state\ndef find(key): return getattr(state, key, None)",
        "import torchrl.state\ndef find(): return hasattr(torchrl.state, 'lookup')",
    ],
)
@pytest.mark.parametrize("left", [{STATE: "X = 0"}, {}], ids=["the file stays", "it goes"])
def test_a_move_that_leaves_a_user_behind_is_an_edit(source, seeker, left):
    base = source({USER: seeker, STATE: f"X = 0\n{LOOKUP}"})
    head = source({USER: seeker, HOME: f"X = 0\n{LOOKUP}"} | left)
    assert f"{STATE}::lookup" in reached(base, head)


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize(
    ("registry", "name", "entry"),
    [
        ("def add(f): TABLE.append(f)", "add", "@add\ndef run(): pass"),
        (
            "class Base:\n    def __init_subclass__(cls): TABLE.append(cls)",
            "Base",
            "class Fast(Base):\n    def run(self): pass",
        ),
    ],
)
def test_what_registers_itself_must_still_be_imported(source, registry, name, entry, imported):
    files = {INIT: "from . import state", STATE: f"TABLE = []\n{registry}\n"}
    head = files | {HOME: f"from .state import {name}\n{entry}"}
    if imported:
        head[INIT] += ", home"
    assert bool(reached(source(files | {STATE: files[STATE] + entry}), source(head))) != imported


ENV = """
PREFIX = "{prefix}"
class Env:
    def step(self, kind="fast", verb="step"):
        {lookup}
    def warm(self): return self._step_fast()
    def _step_fast(self): return 1
"""


@pytest.mark.parametrize(
    ("lookup", "prefix"),
    [
        ('getattr(self, f"_step_{kind}", fallback)', ""),
        ('getattr(self, "_step_" + kind)', ""),
        ('getattr(self, "_step_%s" % kind)', ""),
        ('getattr(self, "_step_{}".format(kind))', ""),
        ('getattr(self, "_".join(["_step", kind]))', ""),
        ('getattr(self, verb + "_fast")', ""),
        ('getattr(self, f"_{verb}_{kind}")', ""),
        ('name = "_" + verb + "_" + kind; vars(Env)[name]', ""),
        ("getattr(self, PREFIX + kind)", "_step_"),
        ('getattr(self, f"{PREFIX}_{kind}")', "_step"),
        ('self.dispatch(f"_step_{kind}")', ""),
        ('[name for name in dir(self) if name.startswith("_step")]', ""),
        ('getattr(self, f"_quick_{kind}", fallback)', ""),  # it finds the new name
    ],
)
def test_a_rename_of_a_name_that_code_puts_together_is_an_edit(source, lookup, prefix):
    files = {STATE: ENV.format(lookup=lookup, prefix=prefix)}
    head = source(files, ("_step_fast", "_quick_path"))
    assert f"{STATE}::Env._step_fast" in reached(source(files), head)


@pytest.mark.parametrize("lookup", ['getattr(self, f"_reset_{kind}")', 'f"{verb}_{kind} {n}st"'])
def test_a_rename_that_no_lookup_can_spell_is_no_change(source, lookup):
    files = {STATE: ENV.format(lookup=lookup, prefix="")}
    assert edits(source(files), source(files, ("_step_fast", "_quick_path"))) == []


@pytest.mark.parametrize(
    ("lookup", "elsewhere"),
    [
        ('getattr(self, f"_{kind}", None)', ""),  # the user's own file says which kind
        ("getattr(self, self.method)", 'def choose(env, kind="fast"): env.method = f"_{kind}"'),
        ("getattr(self, method(kind))", 'def method(kind="fast"): return f"_{kind}"'),
        ('name: str = f"_{kind}"; self.__getattribute__(name)', ""),
        ("pass", 'class Kind:\n  FAST = 1\ndef run(env, k): getattr(env, "_" + k.name.lower())'),
    ],
)
def test_a_rename_of_a_name_that_is_all_holes_is_an_edit(source, lookup, elsewhere):
    env = ENV.format(lookup=lookup, prefix="").replace('"fast"', "None")
    files = {STATE: env.replace("_step_fast", "_fast"), USER: elsewhere}
    assert f"{STATE}::Env._fast" in reached(source(files), source(files, ("_fast", "_quick")))


@pytest.mark.parametrize(
    "use",
    [
        "return getattr(Steps, 'step_' + type(env).__name__, None)",
        "return type(env).__name__.lower() == 'fastenv'",
        "return 'Fast' in type(env).__name__",
    ],
)
def test_a_rename_of_a_class_whose_name_is_read_is_an_edit(source, use):
    text = "class FastEnv:\n    def run(self): pass\ndef make(): return FastEnv()\n"
    steps = "class Steps:\n    def step_FastEnv(self): pass\n"
    files = {STATE: text, USER: f"{steps}def pick(env): {use}"}
    head = source(files, (" FastEnv", " QuickEnv"))
    assert f"{STATE}::FastEnv.run" in reached(source(files), head)
