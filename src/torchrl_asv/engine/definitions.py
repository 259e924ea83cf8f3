"""What the sources of Builds say about the functions in their profiles."""

import ast
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from ..builds.builder import Build
from ..changes.outline import outline
from ..changes.source import MODULE
from ..stats.causes import Code
from ..stats.profiles import PACKAGES
from ..support.memory import uncollected

Function = ast.FunctionDef | ast.AsyncFunctionDef
DEFINITION = re.compile(r"def (\w+)\(")


class Difference:
    """How the code differs between two Builds. Functions go by their `Frame.key` on head."""

    def __init__(self, builds: Sequence[Build], old: Collection[str], new: Collection[str]) -> None:
        """`old` and `new` are the functions that ran on base and on head."""
        self._builds = builds
        self._origins: dict[str, str] = {}
        for name_of in (_qualified_name, _bare_name):
            left = _grouped({*old} - {*new, *self._origins.values()}, name_of)
            came = _grouped({*new} - {*old, *self._origins}, name_of)
            for name in left.keys() & came.keys():
                gone = [key for key in left[name] if self._of_definition(key, key) == "gone"]
                arrived = [key for key in came[name] if self._of_definition(key, key)]
                if len(gone) == len(arrived) == 1:
                    self._origins[arrived[0]] = gone[0]

    @property
    def moves(self) -> dict[str, str]:
        """Where head has each function of base that went to another file or class."""
        return {old: new for new, old in self._origins.items()}

    def code_of(self, key: str) -> Code:
        """A function within another has the code of that one."""
        code = self._of_definition(self._origins.get(key, key), key)
        return "" if code in ("new", "gone") and self._is_elsewhere(key, code) else code

    def _is_elsewhere(self, key: str, code: Code) -> bool:
        """Whether the side that lacks it has its name in another file, where it did not run."""
        package, name = key.partition("/")[0], _bare_name(key).partition(".")[0]
        old, new = (_names_defined(build.folders[package], package)[name] for build in self._builds)
        return bool(new - old if code == "gone" else old - new)

    def _of_definition(self, old_key: str, new_key: str) -> Code:
        paths = [_path(b, key) for b, key in zip(self._builds, (old_key, new_key), strict=True)]
        if old_key == new_key and _text(paths[0]) == _text(paths[1]):
            return ""
        old, new = (
            _digests(path).get(_qualified_name(key).partition(".<")[0])
            for path, key in zip(paths, (old_key, new_key), strict=True)
        )
        if old == new:
            return ""
        return "edited" if old and new else "new" if new else "gone"


def wrappers(build: Build, keys: Iterable[str]) -> set[str]:
    """Those of the functions that a decorator of TorchRL or tensordict puts around another."""
    nested = (key for key in keys if "<locals>" in key and key.startswith(PACKAGES))
    return {key for key in nested if _qualified_name(key) in _wrappers(_path(build, key))}


def _qualified_name(key: str) -> str:
    return key.rpartition(":")[2]


def _bare_name(key: str) -> str:
    """Without its class."""
    outermost, *inner = _qualified_name(key).partition(".<")
    return "".join([outermost.rpartition(".")[2], *inner])


def _grouped(
    keys: Iterable[str], name_of: Callable[[str], str]
) -> dict[tuple[str, str], list[str]]:
    """By package and name."""
    found = defaultdict(list)
    for key in keys:
        found[key.partition("/")[0], name_of(key)].append(key)
    return found


def _path(build: Build, key: str) -> Path:
    return build.folders[key.partition("/")[0]] / key.rpartition(":")[0]


@functools.cache
def _text(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


@functools.cache
def _names_defined(folder: Path, package: str) -> dict[str, Counter[Path]]:
    """How often each file defines each name. Parsing them all would take many seconds."""
    found = defaultdict[str, Counter[Path]](Counter)
    for path in (folder / package).rglob("*.py"):
        for name in DEFINITION.findall(path.read_text("utf-8", "replace")):
            found[name][path.relative_to(folder)] += 1
    return found


@functools.cache
def _digests(path: Path) -> dict[str, object]:
    if (text := _text(path)) is None:
        return {}
    with uncollected():
        functions = outline(text, "").functions
    return {MODULE: MODULE} | {name: each.digest for name, each in functions.items()}


@functools.cache
def _wrappers(path: Path) -> set[str]:
    try:
        return set(_wrappers_in(ast.parse(_text(path) or b""), "", set()))
    except SyntaxError:  # the Build's Python may be newer than ours
        return set()


def _wrappers_in(node: ast.AST, prefix: str, given: set[str]) -> Iterable[str]:
    """`given` are the parameters of the functions around the node."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            if _wraps(child, given):
                yield prefix + child.name
            parameters = {each.arg for each in (*child.args.posonlyargs, *child.args.args)}
            yield from _wrappers_in(child, f"{prefix}{child.name}.<locals>.", given | parameters)
        elif isinstance(child, ast.ClassDef):
            yield from _wrappers_in(child, f"{prefix}{child.name}.", given)
        elif not isinstance(child, ast.expr):
            yield from _wrappers_in(child, prefix, given)


def _wraps(function: Function, given: set[str]) -> bool:
    """Whether it has `functools.wraps`, or hands its `*args` on to a function that was given."""
    if any("wraps(" in ast.unparse(decorator) for decorator in function.decorator_list):
        return True
    calls = (node for node in ast.walk(function) if isinstance(node, ast.Call))
    return bool(function.args.vararg) and any(ast.unparse(call.func) in given for call in calls)
