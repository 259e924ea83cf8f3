"""Everything that decides what a commit's native extension compiles to."""

import ast
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..git.repository import Commit
from ..support.errors import BuildError

SOURCE = re.compile(r"^torchrl/csrc/|\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inl|pyx|cmake)$")
BUILD_FILES = ("setup.py", "setup.cfg", "CMakeLists.txt", "meson.build")
BUILD_SECTION = re.compile(r"\[(aliases|bdist|build|global|install|options)")
BUILD_TOOLS = ("setuptools", "distutils", "scikit-build", "meson-python")
# setup.py reads these for the package's version and description alone.
METADATA = re.compile(r"(^|/)(version\.txt|_?version\.py|LICENSE|.*\.(md|rst))$")
BRANCH_VARIABLES = {"GITHUB_REF_NAME", "GIT_BRANCH", "BRANCH_NAME", "CI_COMMIT_REF_NAME"}
FLAG_VARIABLES = re.compile(
    r"CC|CXX|(C|CXX|CPP|LD|ARCH)FLAGS|LD(CXX)?SHARED|(C|C_INCLUDE_|CPLUS_INCLUDE_|LIBRARY_)PATH"
    r"|CUDA_(HOME|PATH)|TORCH_CUDA_ARCH_LIST|NVCC_\w+|CMAKE_\w+|SDKROOT|MACOSX_DEPLOYMENT_TARGET"
)
PLUMBING_VARIABLES = {"PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "MAX_JOBS"}


@dataclass(frozen=True)
class NativeInputs:
    files: dict[str, str]
    configuration: str
    variables: dict[str, str]

    @classmethod
    def of(cls, commit: Commit, environ: Mapping[str, str]) -> "NativeInputs":
        files = {
            path: blob
            for path, blob in commit.files.items()
            if path in BUILD_FILES or SOURCE.search(path)
        }
        paths, words = _reached_from_setup(commit)
        files |= {path: commit.files[path] for path in paths}
        if files.pop("setup.cfg", None) and (sections := _build_sections(commit)):
            files["setup.cfg"] = sections
        project = pyproject(commit)
        tools = [project.get("tool", {}).get(name) for name in BUILD_TOOLS]
        variables = {
            name: value
            for name, value in environ.items()
            if FLAG_VARIABLES.fullmatch(name)
            or (name in words and name not in BRANCH_VARIABLES | PLUMBING_VARIABLES)
        }
        return cls(files, repr([project.get("build-system"), tools]), variables)

    @property
    def has_sources(self) -> bool:
        return any(path.startswith("torchrl/csrc/") for path in self.files)

    def build_environ(self, environ: Mapping[str, str]) -> dict[str, str]:
        """A build sees no variable that could change its output and is not one of these inputs."""
        return {k: v for k, v in environ.items() if k in PLUMBING_VARIABLES} | self.variables


def _build_sections(commit: Commit) -> str:
    """setup.cfg without the settings of linters and test runners."""
    sections = re.split(r"^(?=\[)", commit.read("setup.cfg"), flags=re.MULTILINE)
    return "".join(text.strip() for text in sections if BUILD_SECTION.match(text))


def pyproject(commit: Commit) -> dict:
    try:
        return tomllib.loads(commit.read("pyproject.toml"))
    except tomllib.TOMLDecodeError as error:
        raise BuildError(f"{commit.label} has an invalid pyproject.toml: {error}") from None


def _reached_from_setup(commit: Commit) -> tuple[set[str], set[str]]:
    """The files that setup.py imports or names, at any depth, and the strings in that code."""
    reached: set[str] = set()
    words: set[str] = set()
    pending = ["setup.py"]
    while pending:
        script = pending.pop()
        if script in reached or script not in commit.files or METADATA.search(script):
            continue
        reached.add(script)
        try:
            tree = ast.parse(commit.read(script) if script.endswith(".py") else "")
        except (SyntaxError, ValueError):
            continue  # the build reports it
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                words.add(node.value)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                pending += _imported_paths(script, node)
        names = {PurePosixPath(word).name for word in words} - {"__init__.py", "pyproject.toml"}
        pending += [path for path in commit.files if path.rpartition("/")[2] in names]
    return reached, words


def _imported_paths(script: str, node: ast.Import | ast.ImportFrom) -> list[str]:
    base = (getattr(node, "module", None) or "").split(".")
    paths = []
    for folder in (PurePosixPath(), *PurePosixPath(script).parents):
        for alias in node.names:
            stem = folder
            for part in filter(None, [*base, *alias.name.split(".")]):
                stem /= part
                paths += [f"{stem}.py", f"{stem}/__init__.py"]
    return paths
