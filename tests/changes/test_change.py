"""Each row of the table in docs/selection.md, on a small package."""

import textwrap

import pytest

from torchrl_asv.changes.change import edits
from torchrl_asv.changes.files import File, Outlines
from torchrl_asv.changes.history import edited_functions
from torchrl_asv.changes.nearness import Nearness
from torchrl_asv.changes.source import Source

PACKAGE = {
    "__init__.py": "from .limits import *\nfrom . import envs",
    "limits.py": """
        def _count(): return 3
        SIZE = 4
        DOUBLE = SIZE * 2
        TABLE = {"a": _count()}
        LAZY = {"a": lambda: _count()}
        """,
    "tree.py": "def grow():\n    from torchrl._torchrl import Tree\n    return Tree()",
    "envs.py": """
        import torchrl
        from torchrl import DOUBLE as TWICE
        from . import limits

        def helper(x: int, y=1) -> int:
            '''Doc.'''
            return x + y
        def twice(): return TWICE
        def dotted(): return torchrl.limits.SIZE
        def lookup(): return limits.TABLE["a"], limits.LAZY
        def shadowed(TWICE): return TWICE

        class Base:
            speed = 1
            def __init__(self): self.x = helper(1)
            def step(self):
                def inner(): return 1
                return inner()
        class Child(Base):
            def __init__(self): pass
            def reset(self): return 0
        class Other:
            def __init__(self): pass
        class Bare(Other):
            size = 1
        """,
}
BASE, CHILD = ["Base.__init__", "Base.step"], ["Child.__init__", "Child.reset"]


@pytest.fixture
def source(tmp_path):
    outlines = Outlines(tmp_path)

    def make(file="envs.py", old="", new=""):
        texts = {name: textwrap.dedent(text) for name, text in PACKAGE.items()}
        assert old in texts.get(file, "")
        texts[file] = texts[file].replace(old, new) if old else f"{texts.get(file, '')}\n{new}"
        files = {f"torchrl/{n}": File(text, text.encode) for n, text in texts.items()}
        return Source(files, outlines)

    return make


def reached(source, *edit):
    base = source()
    return {
        found.name.partition("::")[2]: sorted(
            name.partition("::")[2] for name in found.reaches & base.functions.keys()
        )
        for found in edits(base, source(*edit))
    }


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("'''Doc.'''", "'''Other.'''  # And a comment."),
        ("x: int, y=1) -> int", "x: float,\n y: 'int' = 1)"),
        ("self.x = helper(1)", "self.x: int = (helper( 1, ))"),
        ("import torchrl\n", "import torchrl\nfrom typing import Any\n__all__ = ['helper']\n"),
        ("", "if TYPE_CHECKING:\n    import scipy"),
        ("", "@overload\ndef helper(x: str): ..."),
        ("", "if __name__ == '__main__':\n    helper(1)"),
    ],
)
def test_what_does_not_run_is_no_change(source, old, new):
    assert reached(source, "envs.py", old, new) == {}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("envs.py", "x + y", "y + x"), {"helper": ["helper"]}),
        (("envs.py", "y=1", "y=2"), {"helper": ["helper"]}),
        (("envs.py", "def twice", "@cache\ndef twice"), {"twice": ["twice"]}),
        (("envs.py", "inner(): return 1", "inner(): return 2"), {"Base.step": ["Base.step"]}),
        (("envs.py", "speed = 1", "speed = 2"), {"Base": BASE + CHILD}),
        (("envs.py", "Child(Base)", "Child(Other)"), {"Child": CHILD}),
        (("envs.py", "size = 1", "size = 2"), {"Bare": ["Other.__init__"]}),
        (
            ("envs.py", "    def reset", "    def step(self): pass\n    def reset"),
            {"Child.step": ["Base.step", *CHILD]},
        ),
        (("envs.py", "    def reset(self): return 0\n", ""), {"Child.reset": CHILD}),
        (("limits.py", "SIZE = 4", "SIZE = 5"), {"<module>": ["dotted", "twice"]}),
        (("limits.py", "return 3", "return 4"), {"_count": ["_count", "lookup"]}),
        (("envs.py", "DOUBLE as", "SIZE as"), {"<module>": ["twice"]}),
        (("envs.py", "", "twice = cache(twice)"), {"<module>": ["twice"]}),
        (("envs.py", "", "Base.step = wrap(Base.step)"), {"<module>": ["Base.step"]}),
        (("envs.py", "", "setattr(Child, 'reset', helper)"), {"<module>": ["Child.reset"]}),
        (("envs.py", "", "Child.speed = 3"), {"<module>": CHILD}),
        (("envs.py", "", "limits.TABLE['b'] = 1"), {"<module>": ["lookup"]}),
        (("envs.py", "", "limits.TABLE.update(b=1)"), {"<module>": ["lookup"]}),
        (("csrc/tree.cpp", "", "int x;"), {"<module>": ["grow"]}),
        (("envs.py", "", "class New(Base):\n    def step(self): pass"), {"New.step": []}),
    ],
)
def test_what_an_edit_reaches(source, edit, expected):
    assert reached(source, *edit) == expected
    base, head = source(), source(*edit)
    stale = {f for f in base.functions if base.fingerprint(f) != head.fingerprint(f)}
    assert stale <= set().union(*(found.reaches for found in edits(base, head)))


@pytest.mark.parametrize(
    ("edit", "on_import", "unknown_reach"),
    [
        (("envs.py", "", "import scipy"), True, ""),
        (("envs.py", "", "warnings.warn('old')"), True, ""),
        (("envs.py", "", "torch.set_default_dtype(torch.double)"), True, "any later call"),
        (("envs.py", "", "os.environ['A'] = '1'"), True, "any later call"),
        (("envs.py", "", "def broken(:"), False, "does not parse"),
        (("robot.xml", "", "<body/>"), False, "is not Python"),
    ],
)
def test_what_cannot_be_placed(source, edit, on_import, unknown_reach):
    for sides in ((source(), source(*edit)), (source(*edit), source()))[: 1 + bool(unknown_reach)]:
        (found,) = edits(*sides)
        assert found.on_import == on_import and unknown_reach in found.unknown_reach
        assert bool(found.unknown_reach) == bool(unknown_reach)


def test_an_old_footprint_is_near_what_its_functions_now_name(source):
    known = {f"torchrl/envs.py::{name}" for name in ("Base.__init__", "twice", "Other.__init__")}
    now = source("envs.py", "return x + y", "return Fresh().run()\nclass Fresh:\n    def run(s): 1")
    steps = Nearness(now, known).to(["torchrl/envs.py::Fresh.run"])
    assert steps == {"torchrl/envs.py::Base.__init__": 2}


def test_an_edited_function_is_followed_when_it_moves(tmp_path):
    line = [
        {"a.py": "def f(): 1\ndef g(): 1\ndef gone(): 1"},
        {"a.py": "def f(): return 2\ndef g(): 1\ndef gone(): return 2"},
        {"b.py": "def f(): return 2\ndef g(): 1\ndef new(): 1"},
    ]
    sources = [
        Source({name: File(text, text.encode) for name, text in files.items()}, Outlines(tmp_path))
        for files in line
    ]
    assert edited_functions(sources) == {"b.py::f", "b.py::new"}


def between(tmp_path, files, path, old, new):
    """The edits of replacing some text in one of these files."""
    texts = {name: textwrap.dedent(text) for name, text in files.items()}
    assert old in texts[path]
    sources = [
        Source({name: File(text, text.encode) for name, text in side.items()}, Outlines(tmp_path))
        for side in (texts, texts | {path: texts[path].replace(old, new)})
    ]
    return edits(*sources)


INIT, WORK = "torchrl/__init__.py", "torchrl/work.py"
SUBTLE = {
    INIT: "from .work import *\nfrom . import patch",
    "torchrl/patch.py": "from . import deeper",
    "torchrl/deeper.py": "from .work import Env\nEnv.step = lambda self: 2",
    "torchrl/heavy.py": "",
    WORK: """
        if TYPE_CHECKING: import decimal
        __all__ = ["Env", "size"]
        def size(): return 1
        class Env:
            def step(self): return 1
            @singledispatchmethod
            def put(self, x): return 0
            @put.register
            def _(self, x: bytes): return 1
        @dataclass
        class Config:
            rows: int = 1
            def check(self): pass
        @tensorclass
        class Batch:
            done: bool
            def check(self): pass
        @singledispatch
        def convert(x): return 0
        @convert.register
        def _(x: float): return 1
        def caller(): return convert(1.0)
        """,
    "benchmarks/area.py": """
        import torchrl
        def direct(): return torchrl.size()
        def by_text(): return present("torchrl", "size")
        def by_call(): return api("work").size
        TABLE = {"reads": lambda: torchrl.size(), "other": lambda: torchrl.Env()}
        """,
}


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (INIT, "from . import patch", "", "Env.step"),
        ("torchrl/patch.py", "from . import deeper", "", "Env.step"),
        (WORK, ', "size"]', "]", "direct"),
        (WORK, ', "size"]', "]", "by_text"),
        (INIT, "import *", "import Env, caller as size", "direct"),
        (WORK, "rows: int", "rows: ClassVar[int]", "Config.check"),
        (WORK, "rows: int", "rows: InitVar[int]", "Config.check"),
        (WORK, "rows: int", "rows", "Config.check"),
        (WORK, "done: bool", "done: Tensor", "Batch.check"),
        (WORK, "x: float", "x: int", "caller"),
        (WORK, "x: bytes", "x: str", "Env.put"),
    ],
)
def test_a_change_that_no_function_body_shows(tmp_path, path, old, new, expected):
    found = between(tmp_path, SUBTLE, path, old, new)
    assert expected in {name.partition("::")[2] for edit in found for name in edit.reaches}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("if TYPE_CHECKING: import", "import"),
        ("__all__ =", "from . import heavy\n__all__ ="),
    ],
)
def test_an_import_that_now_runs_changes_the_import(tmp_path, old, new):
    assert [edit.on_import for edit in between(tmp_path, SUBTLE, WORK, old, new)] == [True]


@pytest.mark.parametrize(
    "statement", ["import torch.heavy", "import torch.heavy as h", "from torch.heavy import part"]
)
def test_a_further_part_of_a_known_library_changes_the_import(tmp_path, statement):
    files = SUBTLE | {WORK: "import torch\n"}
    found = between(tmp_path, files, WORK, "import torch", f"import torch\n{statement}")
    assert [edit.on_import for edit in found] == [True]


def test_a_name_that_a_package_loses_reaches_the_row_and_the_look_ups_that_read_it(tmp_path):
    files = SUBTLE | {INIT: "from .work import Env, size"}
    (edit,) = between(tmp_path, files, INIT, ", size", "")
    assert edit.rows == {("benchmarks/area.py", "'reads'")}
    assert edit.reaches == {f"benchmarks/area.py::{n}" for n in ("direct", "by_text", "by_call")}


def test_the_type_of_a_dataclass_field_is_no_change(tmp_path):
    assert between(tmp_path, SUBTLE, WORK, "rows: int", "rows: float") == []


def test_a_new_module_does_not_count_what_it_imports_as_newly_run(tmp_path):
    files = {INIT: "", "torchrl/settings.py": "import torch\ntorch.set_default_dtype(float)"}
    new = {"torchrl/new.py": "from . import settings\ndef f(): pass"}
    sources = [
        Source({name: File(text, text.encode) for name, text in side.items()}, Outlines(tmp_path))
        for side in (files, files | new)
    ]
    assert [edit.name for edit in edits(*sources)] == ["torchrl/new.py::f"]
