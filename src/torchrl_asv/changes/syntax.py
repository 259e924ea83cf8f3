"""What some Python says and uses, without comments, docstrings, annotations and formatting."""

import ast
import hashlib
import warnings
from collections.abc import Iterator

from msgspec import Struct

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom

_NOT_SYNTAX = frozenset({"annotation", "returns", "type_comment", "type_params", "kind", "ctx"})
_NEVER_TRUE = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")
MEASURED = ("torchrl", "tensordict")
# It starts a name that the suite reads from a module which only the running code knows.
ANYWHERE = "?"


class Summary(Struct, frozen=True, array_like=True):
    """Names are dotted, as written. One that starts with a dot is absolute: `.torchrl.envs.X`."""

    digest: str = ""
    reads: frozenset[str] = frozenset()
    calls: frozenset[str] = frozenset()
    # Of a function: what its decorators and defaults call, when it is defined.
    early_calls: frozenset[str] = frozenset()
    # The names outside it that it assigns to, through `global` or as attributes.
    rebinds: frozenset[str] = frozenset()

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            _hashed(self.digest + other.digest) if self.digest else other.digest,
            self.reads | other.reads,
            self.calls | other.calls,
            self.early_calls | other.early_calls,
            self.rebinds | other.rebinds,
        )


def parsed(source: bytes) -> ast.Module:
    """Without the warnings that other people's code may earn."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def summary(node: object, package: str) -> Summary:
    """Of a node or a list of them. `package` is where relative imports start."""
    reader = _Reader(package)
    digest = _hashed(reader.text(node))
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        reads, calls, rebinds = map(reader.outer, (reader.reads, reader.calls, reader.rebinds))
        return Summary(digest, reads, calls, rebinds=rebinds)
    early = summary([*map(called, node.decorator_list), node.args], package)
    if registries(node):  # `singledispatch` takes the types from them
        digest = _hashed(digest + reader.text([each.annotation for each in node.args.args]))
    reads, calls = (reader.outer(names, reader.local) for names in (reader.reads, reader.calls))
    rebinds = reader.outer(reader.rebinds, reader.local)
    return Summary(digest, reads | early.reads, calls, early.calls, rebinds)


def text_of(node: object) -> str:
    """Equal for code that says the same."""
    return _Reader(MEASURED[0]).text(node)


def registries(node: Definition) -> list[str]:
    """The dotted names of what its decorators register it with, as in `@name.register`."""
    functions = (d.func if isinstance(d, ast.Call) else d for d in node.decorator_list)
    names = (dotted(function).rpartition(".") for function in functions)
    return [owner for owner, _, verb in names if owner and verb == "register"]


def called(node: ast.expr) -> ast.Call:
    return ast.Call(node, [], [])


def running(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that have an effect when a module is imported or a function is called."""
    for node in body:
        if isinstance(node, ast.If) and is_never_true(node.test):
            yield from running(node.orelse)
        elif not (
            isinstance(node, ast.Pass)
            or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
            or any(dotted(d).endswith("overload") for d in getattr(node, "decorator_list", ()))
        ):
            yield node


def is_never_true(test: ast.expr) -> bool:
    return (ast.unparse(test) if isinstance(test, ast.Compare) else dotted(test)) in _NEVER_TRUE


def dotted(node: ast.AST) -> str:
    """`a.b.c`. Empty for any other kind of expression."""
    if isinstance(node, ast.Attribute):
        return (root := dotted(node.value)) and f"{root}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def imported(node: Import, package: str) -> Iterator[tuple[str, str]]:
    """Each name that it binds, `*` included, and the absolute name that this stands for."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            top = alias.name.partition(".")[0]
            yield alias.asname or top, f".{alias.name if alias.asname else top}"
        else:
            start = package.rsplit(".", node.level - 1)[0] if node.level else ""
            parts = filter(None, (start, node.module, alias.name.strip("*")))
            yield alias.asname or alias.name, f".{'.'.join(parts)}"


class _Reader:
    def __init__(self, package: str) -> None:
        self.reads: set[str] = set()
        self.calls: set[str] = set()
        self.rebinds: set[str] = set()
        self.local: set[str] = set()
        self._package = package
        self._in_suite = package.partition(".")[0] not in MEASURED
        self._global: set[str] = set()
        self._imports: dict[str, str] = {}

    def text(self, node: object) -> str:
        """The same on every Python: newer ones add fields, which are empty."""
        if isinstance(node, list):
            statements = node and isinstance(node[0], ast.stmt)
            return ",".join(filter(None, map(self.text, running(node) if statements else node)))
        if not isinstance(node, ast.AST):
            return "" if node is None else ascii(node)
        if isinstance(node, ast.AnnAssign):
            return self.text(node.value and ast.Assign([node.target], node.value))
        if name := self._note(node):
            return name
        fields = (
            (f, self.text(value)) for f, value in ast.iter_fields(node) if f not in _NOT_SYNTAX
        )
        return f"{type(node).__name__}({' '.join(f'{f}={text}' for f, text in fields if text)})"

    def outer(self, names: set[str], local: set[str] | None = None) -> frozenset[str]:
        hidden, found = (local or set()) - self._global, set()
        for name in names:
            root = name.partition(".")[0]
            if root in self._imports:
                found.add(self._imports[root] + name.removeprefix(root))
            if root not in hidden:
                found.add(name)
        return frozenset(found)

    def _note(self, node: ast.AST) -> str:
        """Returns the node's whole text, if it has read it."""
        if self._in_suite:
            self.reads.update(ANYWHERE + name for name in _names_sought(node))
        self.rebinds.update(_rebound(node))
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
                self.local.add(name)
            case ast.Name() | ast.Attribute() if name := dotted(node):
                self.reads.add(name)
                return name
            case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), *_]):
                self.reads.update([f"{dotted(owner)}.{name}"] if dotted(owner) else [])
            case ast.Call(function):
                self.calls.update(filter(None, [dotted(function)]))
            case ast.Lambda():  # what it calls is not called yet, and footprints show it later
                calls = set(self.calls)
                text = f"lambda {self.text(node.args)}: {self.text(node.body)}"
                self.calls = calls
                return text
            case ast.Global(names):
                self._global.update(names)
            case ast.Import() | ast.ImportFrom():
                self._imports.update(imported(node, self._package))
        return ""


def _rebound(node: ast.AST) -> list[str]:
    match node:
        case ast.Global(names):
            return names
        case ast.Subscript(ast.Call(ast.Name("globals")), ast.Constant(str(name)), ast.Store()):
            return [name]
        case ast.Attribute(owner, name, ast.Store() | ast.Del()) | ast.Call(
            ast.Name("setattr"), [owner, ast.Constant(str(name)), _]
        ):
            # An owner without a name may be this very module, as `sys.modules[__name__]` is.
            return [f"{dotted(owner)}.{name}".lstrip(".")]
    return []


def _names_sought(node: ast.AST) -> list[str]:
    """`Name` of `module_named(...).Name`, and of `look_up(..., "Name")`."""
    match node:
        case ast.Attribute(ast.Call(), name):
            return [name]
        case ast.Call(_, [_, *_, ast.Constant(str(name))]) if name.isidentifier():
            return [name]
    return []


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
