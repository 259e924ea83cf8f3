"""One module's functions, classes, names and other statements, each with a digest of its syntax."""

import ast
import re
from collections.abc import Iterator

from msgspec import Struct

from .syntax import (
    MEASURED,
    Definition,
    Import,
    Summary,
    called,
    dotted,
    imported,
    is_never_true,
    parsed,
    registries,
    running,
    summary,
)

# Statements that call these, or set these, change no later call.
HARMLESS_CALLS = frozenset({"print", "warn", "debug", "info", "warning"})
HARMLESS_NAMES = frozenset({"__all__", "__doc__", "__module__", "__name__", "__qualname__"})
# Annotations that decide whether a name is a field of a dataclass, and of which kind.
FIELD_KINDS = re.compile(r"\b(ClassVar|InitVar|KW_ONLY)\b")
# Calls with these last names give a value that is as good as any other copy of it.
PLAIN_CALLS = frozenset(
    {"bool", "bytes", "float", "frozenset", "int", "len", "max", "min", "range", "str", "tuple"}
    | {"NewType", "ParamSpec", "TypeVar", "find_spec", "getLogger", "parse", "version"}
    | {"device", "format", "get", "getattr", "getenv", "hasattr", "is_available", "join", "lower"}
    | {"exp", "log", "sqrt", "strtobool"}
)


class Effect(Struct, frozen=True, array_like=True):
    """A module's statement that binds no name of its own."""

    summary: Summary
    # The dotted names of what it may alter.
    targets: list[str]
    harmless: bool


class Outline(Struct):
    # By qualified name. What is defined within a function is part of that function.
    functions: dict[str, Summary] = {}
    # A class's own statements, without its methods.
    classes: dict[str, Summary] = {}
    bases: dict[str, list[str]] = {}
    # The statements that bind each of the module's names, other than `def` and `class`.
    names: dict[str, Summary] = {}
    # The absolute names that each imported name may stand for. `*` has the modules.
    imports: dict[str, list[str]] = {}
    # The names that a statement other than an import binds.
    assigned: set[str] = set()
    # Those of them whose value is an object of its own, which may change: a dict, an instance.
    mutable: set[str] = set()
    effects: list[Effect] = []
    # The absolute names of what it imports: modules, and names that may be modules.
    loads: set[str] = set()
    # The names that it imports for type checkers only.
    type_imports: set[str] = set()
    # The names in `__all__`, if it has one.
    exports: set[str] | None = None
    # In the suite: the rows of its tables, which are lambdas, by the `repr` of their keys.
    rows: dict[str, Summary] = {}
    # Why the module does not parse.
    error: str = ""


def outline(source: bytes, package: str) -> Outline:
    walker = _Walker(package)
    try:
        walker.read(parsed(source))
    except (SyntaxError, ValueError, RecursionError) as error:
        return Outline(error=str(error))
    return walker.found


class _Walker:
    def __init__(self, package: str) -> None:
        self.found = Outline()
        self._package = package
        # By class: whether something makes fields of its annotations, and whether it casts to them.
        self._has_fields: dict[str, bool] = {}
        self._casts: dict[str, bool] = {}

    def read(self, module: ast.Module) -> None:
        self.walk(module.body, "", Summary())
        for node in module.body:
            if isinstance(node, ast.If) and is_never_true(node.test):
                for inner in (each for each in ast.walk(node) if isinstance(each, Import)):
                    self.found.type_imports |= dict(imported(inner, self._package)).keys()
        if self._package.partition(".")[0] not in MEASURED:
            self._rows(module)

    def walk(self, body: list[ast.stmt], owner: str, condition: Summary) -> None:
        """`owner` is the class around these statements, and `condition` decides if they run."""
        for node in running(body):
            name = f"{owner}.{getattr(node, 'name', '')}".lstrip(".")
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                _add(self.found.functions, name, condition + self._summary(node))
                self._registration(node, owner, condition)
            elif isinstance(node, ast.ClassDef):
                self._class(node, name, owner, condition)
            elif blocks := list(_blocks(node)):
                self._compound(node, blocks, owner, condition)
            elif owner:
                _add(self.found.classes, owner, condition + self._attribute(node, owner))
            elif isinstance(node, Import):
                self._import(node, condition)
            elif not isinstance(node, ast.AnnAssign) or node.value:
                self._statement(node, condition + self._summary(node))

    def _class(self, node: ast.ClassDef, name: str, owner: str, condition: Summary) -> None:
        makers = map(called, [*node.decorator_list, *(word.value for word in node.keywords)])
        _add(self.found.classes, name, condition + self._summary([*node.bases, *makers]))
        bases = [base.value if isinstance(base, ast.Subscript) else base for base in node.bases]
        self.found.bases.setdefault(name, []).extend(filter(None, map(dotted, bases)))
        if owner:
            _add(self.found.classes, owner, Summary(name, frozenset([name])))
        heading = " ".join(map(ast.unparse, [*node.decorator_list, *node.bases])).lower()
        self._casts[name] = "tensorclass" in heading
        self._has_fields[name] = bool(re.search("dataclass|tensorclass|namedtuple", heading))
        self.walk(node.body, name, Summary())

    def _attribute(self, node: ast.stmt, owner: str) -> Summary:
        """A statement of a class. An annotation counts where it shapes the class's fields."""
        if not isinstance(node, ast.AnnAssign):
            return self._summary(node)
        text = self._summary(node if node.value else [node.target])
        annotation = ast.unparse(node.annotation)
        if self._casts[owner]:
            return text + Summary(annotation)
        if kind := FIELD_KINDS.search(annotation):
            return text + Summary(kind[0])
        return text + Summary("field") if self._has_fields[owner] else text

    def _registration(self, node: Definition, owner: str, condition: Summary) -> None:
        """A function that registers itself alters the function or the class that dispatches."""
        if targets := registries(node):
            assert not isinstance(node, ast.ClassDef)
            annotations = [each.annotation for each in node.args.args]
            text = condition + self._summary([*node.decorator_list, *annotations])
            if owner:
                _add(self.found.classes, owner, text)
            else:
                self.found.effects.append(Effect(text, targets, harmless=False))

    def _rows(self, module: ast.Module) -> None:
        for table in (node for node in ast.walk(module) if isinstance(node, ast.Dict)):
            for key, row in zip(table.keys, table.values, strict=True):
                if isinstance(key, ast.Constant) and isinstance(row, ast.Lambda):
                    _add(self.found.rows, repr(key.value), self._summary(row))

    def _compound(
        self,
        node: ast.stmt,
        blocks: list[tuple[object, list[ast.stmt]]],
        owner: str,
        outer: Summary,
    ) -> None:
        for heading, body in blocks:
            self.walk(body, owner, outer + self._summary(heading))
        if isinstance(node, ast.For) and not owner:
            for target in _flat([node.target]):
                _add(self.found.names, dotted(target), outer + self._summary(node.iter))

    def _import(self, node: Import, condition: Summary) -> None:
        if getattr(node, "module", None) == "__future__":
            return
        for alias, (name, origin) in zip(node.names, imported(node, self._package), strict=True):
            self.found.imports.setdefault(name, []).append(origin)
            self.found.loads.add(alias.name if isinstance(node, ast.Import) else origin[1:])
            _add(self.found.names, name, condition + self._summary([origin, alias.name]))

    def _statement(self, node: ast.stmt, text: Summary) -> None:
        targets = list(_flat(_targets(node)))
        for target in targets:
            if isinstance(target, ast.Name) and target.id not in HARMLESS_NAMES:
                _add(self.found.names, target.id, text)
                self.found.assigned.add(target.id)
                if _makes_object(node):
                    self.found.mutable.add(target.id)
        if "__all__" in (_root(each).partition(".")[0] for each in [*targets, *_expression(node)]):
            texts = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
            self.found.exports = (self.found.exports or set()) | set(map(str, texts))
        altered = [_root(target) for target in targets if not isinstance(target, ast.Name)]
        harmless = isinstance(node, ast.Assert | ast.Raise)
        match node:
            case ast.Expr(ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), _])):
                altered = [f"{_root(owner)}.{name}"]
            case ast.Expr(ast.Call(function, arguments)):
                owner_name, _, verb = _root(function).rpartition(".")
                altered = [owner_name, *map(dotted, arguments)]
                harmless = verb in HARMLESS_CALLS
        harmless |= any(HARMLESS_NAMES.intersection(name.split(".")) for name in altered[:1])
        if altered or not targets:
            self.found.effects.append(Effect(text, list(filter(None, altered)), harmless))

    def _summary(self, node: object) -> Summary:
        return summary(node, self._package)


def _add(summaries: dict[str, Summary], name: str, more: Summary) -> None:
    summaries[name] = summaries[name] + more if name in summaries else more


def _blocks(node: ast.stmt) -> Iterator[tuple[object, list[ast.stmt]]]:
    """Each block of a compound statement, with what decides whether it runs."""
    heading = [getattr(node, field, None) for field in ("test", "target", "iter", "items")]
    for field in ("body", "orelse", "finalbody"):
        if body := getattr(node, field, None):
            yield [field, *heading], body
    for handler in getattr(node, "handlers", ()):
        yield ["except", handler.type], handler.body


def _makes_object(node: ast.AST) -> bool:
    match node:
        case ast.Compare() | ast.Lambda():
            return False
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            return _makes_object(value)
        case ast.Call(ast.Attribute(ast.Name("re"), "compile")):
            return False
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name not in PLAIN_CALLS:
            return True
        case ast.Dict() | ast.List() | ast.Set() | ast.comprehension():
            return True
        case ast.Subscript(value, index):
            return isinstance(index, ast.Slice) or _makes_object(value)
    return any(map(_makes_object, ast.iter_child_nodes(node)))


def _targets(node: ast.stmt) -> list[ast.expr]:
    if isinstance(node, ast.AnnAssign | ast.AugAssign):
        return [node.target]
    return node.targets if isinstance(node, ast.Assign | ast.Delete) else []


def _expression(node: ast.stmt) -> list[ast.expr]:
    return [node.value] if isinstance(node, ast.Expr) else []


def _flat(targets: list[ast.expr]) -> Iterator[ast.expr]:
    for target in targets:
        if isinstance(target, ast.Tuple | ast.List):
            yield from _flat(target.elts)
        else:
            yield target.value if isinstance(target, ast.Starred) else target


def _root(node: ast.expr) -> str:
    """The dotted name that an expression starts with: `a.b` of `a.b[0].c()`."""
    while not dotted(node) and isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return dotted(node)
