"""Cases are those of the real import, though most suites are listed without it."""

import itertools
import os
import py_compile
import sys
import tracemalloc
from pathlib import Path

import pytest
from fakes import ROOT, write

from torchrl_asv.suite.discovery import SHIPPED_MARK, Python, discover
from torchrl_asv.support.errors import BuildError, Error

FILES = {
    "installed/torch/__init__.py": """
        from . import cuda, version
        __version__, float32 = "2.13.0", "f32"
        def no_grad(): return lambda function: function
        class Base:
            def time_inherited(self): pass
        """,
    "installed/torch/cuda.py": "def is_available(): return False",
    "installed/torch/version.py": "cuda = None",
    "built/torchrl/__init__.py": "SIZES = [1, 2]",
}
SKIP = "from asv_runner.benchmarks.mark import skip_benchmark_if\nimport torch, torchrl\n"
CASE = "def time_a(*_): pass\n"


class Libraries:
    """Tiny real ones. It notes which were asked for."""

    def __init__(self, folder):
        write(folder, FILES)
        self.folder, self.asked = folder, []

    def installed(self):
        return self._python("installed")

    def built(self):
        return self._python("built")

    def _python(self, name):
        self.asked.append(name)
        path = f"{self.folder / name}:{self.folder / 'installed'}"
        return Python(Path(sys.executable), os.environ | {"PYTHONPATH": path})


@pytest.fixture
def libraries(tmp_path):
    return Libraries(tmp_path)


@pytest.fixture
def listed(tmp_path, libraries):
    def names(text, **more):
        write(tmp_path / "suite", {"__init__.py": "", "m.py": text} | more)
        cases = discover(tmp_path / "suite", libraries).cases
        return [case.name.removeprefix("m.") + "!" * bool(case.error) for case in cases]

    return names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"{SKIP}@skip_benchmark_if(torch.cuda.is_available())\n{CASE}", ["time_a"]),
        (f"{SKIP}@skip_benchmark_if(not torch.cuda.is_available())\n{CASE}", []),
        (f"{SKIP}@skip_benchmark_if(torch.__version__ < '2.0')\n{CASE}", ["time_a"]),
        (f"{SKIP}@skip_benchmark_if(hasattr(torch, 'future'))\n{CASE}", ["time_a"]),
        (f"{SKIP}@skip_benchmark_if(torch.version.cuda is not None)\n{CASE}", ["time_a"]),
        (f"{SKIP}@torch.no_grad()\n{CASE}", ["time_a"]),
        (f"{SKIP}{CASE}time_a.params = [torch.float32]", ["time_a('f32')"]),
        (f"from torch import float32\n{CASE}time_a.params = [float32]", ["time_a('f32')"]),
        (f"from torch.version import *\n{CASE}time_a.params = [cuda]", ["time_a(None)"]),
        ("from torch import Base as _Base\nclass A(_Base): pass", ["A.time_inherited"]),
        (f"try:\n    from torch import future\nexcept ImportError:\n    {CASE}", ["time_a"]),
        (f"{SKIP}{CASE}time_a.params = [torch.absent]", ["time_a!"]),
    ],
)
def test_what_depends_on_torch_is_listed_in_the_environment(listed, libraries, text, names):
    assert listed(text) == names
    assert libraries.asked == ["installed"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"{SKIP}{CASE}time_a.params = torchrl.SIZES", ["time_a(1)", "time_a(2)"]),
        (f"{SKIP}@skip_benchmark_if(hasattr(torchrl, 'Future'))\n{CASE}", ["time_a"]),
        (f"try:\n    import absent\nexcept ImportError:\n    {CASE}", ["time_a"]),
        (f"import importlib.util\nif importlib.util.find_spec('torchrl'):\n    {CASE}", ["time_a"]),
        (f"import torchrl\nLIMIT = torchrl.gone\n{CASE}", ["time_a"]),  # other commits may have it
    ],
)
def test_what_the_environment_lacks_is_listed_on_a_build(listed, libraries, text, names):
    assert listed(text) == names
    assert libraries.asked == ["installed", "built"]


def test_imports_alone_need_no_environment(listed, libraries):
    text = """
        import importlib.util, numpy, torch.nn.functional as F
        from torchrl.envs import GymEnv
        print("noise")
        def time_a():
            try: F.relu(GymEnv())
            except ImportError: pass
        """
    assert (listed(text), libraries.asked) == (["time_a"], [])


def test_a_commit_that_does_not_build_leaves_the_cases_that_need_no_answer(listed, libraries):
    def fail():
        raise BuildError("it does not build")

    libraries.built = fail
    other = {"n.py": f"import torchrl\n{CASE}time_a.params = torchrl.SIZES"}
    assert listed(f"import torchrl\nWORK = torchrl.work\n{CASE}", **other) == [
        "time_a",
        "n.time_a!",
    ]


def test_the_shipped_suite_needs_no_environment(libraries):
    assert not any(case.error for case in discover(ROOT / "benchmarks", libraries).cases)
    assert (ROOT / "benchmarks" / SHIPPED_MARK).exists() and libraries.asked == []


def test_a_file_added_to_the_shipped_suite_gets_real_answers(listed):
    text = f"{SKIP}@skip_benchmark_if(torch.cuda.is_available())\n{CASE}"
    assert listed(text, **{SHIPPED_MARK: ""}) == ["time_a"]


def test_a_fact_of_the_wrong_type_is_named(listed):
    text = """
        import collections
        class A:
            def about(self): return collections.namedtuple("About", "devices")("cpu")
            def time_a(self): pass
        """
    with pytest.raises(Error, match=r"An `about` in .* gives a wrong type: .*\.devices"):
        listed(text)


def edit_within_the_second(path, old, new):
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


@pytest.mark.parametrize(("new", "fails"), [("time_b(", False), ("time_b[", True)])
@pytest.mark.parametrize("compile_first", [discover, lambda s: py_compile.compile(s / "m.py")])
def test_an_edit_that_keeps_size_and_time_is_listed(tmp_path, compile_first, new, fails):
    write(tmp_path / "suite", {"__init__.py": "", "m.py": CASE})
    compile_first(tmp_path / "suite")
    edit_within_the_second(tmp_path / "suite/m.py", "time_a(", new)
    (case,) = discover(tmp_path / "suite").cases
    assert (case.name, bool(case.error)) == ("m.time_b", fails)


def test_an_edit_that_keeps_size_and_time_is_measured(project, checkout):
    write(checkout.path, {"torchrl/work.py": "VALUE = 2"})
    write(project.path, {"try.py": "def track_it(): return 1"})
    project.variables["TORCHRL_ASV_EXTRA"] = "try.py"
    project.asv("continuous", "main", "WORKTREE", "-b", "extra")
    edit_within_the_second(project.path / "try.py", "1", "2")
    project.asv("continuous", "main", "WORKTREE", "-b", "extra")
    assert [case["head"] for case in project.report()["cases"]] == [2]


def test_a_comparison_lists_a_scratch_file_on_its_head(project, checkout):
    write(checkout.path, {"torchrl/work.py": "VALUE = 1\nSIZES = [3, 5]"})
    text = """
        import torch, torchrl
        from asv_runner.benchmarks.mark import skip_benchmark_if
        @skip_benchmark_if(torch.cuda.is_available() or torch.__version__ < "2.4")
        def track_bits(dtype): return torch.finfo(dtype).bits
        track_bits.params = [torch.float32]
        def track_size(size): return size
        track_size.params = getattr(torchrl, "SIZES", [3])
        """
    write(project.path, {"try.py": text})
    project.variables["TORCHRL_ASV_EXTRA"] = "try.py"
    names = ["extra.try.track_bits(torch.float32)", "extra.try.track_size(3)"]
    assert [case["name"] for case in project.json("list", "-b", "extra")] == names
    project.asv("continuous", "main", "WORKTREE", "--quick", "-b", "extra", status=2)
    measured = sorted(case["name"] for case in project.report()["cases"])
    assert measured == [*names, "extra.try.track_size(5)"]


@pytest.mark.parametrize("params", [[range(10_000)], [range(10), range(50), range(20)]])
def test_many_combinations_take_memory_in_proportion(tmp_path, params):
    text = f"{CASE}time_a.params = [list(axis) for axis in {params}]"
    write(tmp_path / "suite", {"__init__.py": "", "m.py": text})
    tracemalloc.start()
    try:
        cases = discover(tmp_path / "suite").cases
        assert tracemalloc.get_traced_memory()[1] < 30 * 2**20
    finally:
        tracemalloc.stop()
    expected = [tuple(map(str, values)) for values in itertools.product(*params)]
    assert [case.combination for case in cases] == expected
