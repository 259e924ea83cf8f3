import pytest

from torchrl_asv.builds.native import NativeInputs
from torchrl_asv.builds.runtime import Runtime
from torchrl_asv.git.repository import Repository

BASE = {
    "setup.py": "from tools.flags import FLAGS\nuse('options.cfg', 'README.md', 'DEBUG')",
    "tools/flags.py": "from . import deeper",
    "tools/deeper.py": "",
    "options.cfg": "",
    "pyproject.toml": "[project]\ndependencies = []",
}


def inputs(checkout, **environ):
    return NativeInputs.of(Repository(checkout.path).commit("HEAD"), environ)


@pytest.mark.parametrize(
    ("path", "text", "matters"),
    [
        ("torchrl/csrc/new.h", "", True),
        ("third_party/x/include.hpp", "", True),
        ("tools/flags.py", "FLAGS = 1", True),
        ("tools/deeper.py", "FLAGS = 1", True),
        ("options.cfg", "-O0", True),
        ("setup.cfg", "[build_ext]", True),
        ("setup.cfg", "[flake8]\nexclude = venv", False),
        ("pyproject.toml", "[tool.distutils.build_ext]\ndefine = 'X'", True),
        ("pyproject.toml", "[project]\ndependencies = ['tensordict>=1']", False),
        ("torchrl/work.py", "VALUE = 3", False),
        ("README.md", "More.", False),
        ("version.txt", "1.0", False),
    ],
)
def test_which_files_matter(checkout, path, text, matters):
    checkout.commit(BASE)
    before = inputs(checkout)
    checkout.commit({path: text})
    assert (inputs(checkout) != before) == matters


def test_a_build_sees_only_variables_that_are_inputs(checkout):
    checkout.commit(BASE)
    environ = {"DEBUG": "1", "CXXFLAGS": "-O0", "PATH": "/bin", "OTHER": "x"}
    found = inputs(checkout, **environ)
    assert found.variables == {"DEBUG": "1", "CXXFLAGS": "-O0"}
    assert found.build_environ(environ).keys() == {"DEBUG", "CXXFLAGS", "PATH"}


def test_another_torch_is_another_runtime(tmp_path):
    torch = tmp_path / "lib/python3.11/site-packages/torch"
    torch.mkdir(parents=True)
    identities = set()
    for build in ("2.13.0+cpu", "2.13.0+cu130", "2.14.1+cpu"):
        (torch / "version.py").write_text(f"__version__ = {build!r}")
        identities.add(Runtime(tmp_path, tmp_path).identity())
    assert len(identities) == 3
