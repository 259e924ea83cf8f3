"""Writes probes into a module's syntax. worker/probes.py is what they call."""

import ast
from dataclasses import dataclass, field
from enum import Enum, auto

from ..worker.probes import MODULE


class Kind(Enum):
    # How often it runs.
    COUNT = auto()
    # Also how long it takes: all of it, or its condition alone.
    TIME = auto()
    TEST = auto()


@dataclass
class Probes:
    """Each with its number: those at statements, and those around the bodies of functions."""

    before: dict[ast.AST, tuple[int, Kind]] = field(default_factory=dict)
    within: dict[ast.AST, tuple[int, Kind]] = field(default_factory=dict)


def with_probes(module: ast.Module, probes: Probes) -> str:
    """It alters the tree."""
    _Prober(probes).visit(module)
    opening = (n for n, node in enumerate(module.body) if not _must_come_first(node))
    module.body.insert(next(opening), _parsed(f"import {MODULE}"))
    return ast.unparse(ast.fix_missing_locations(module))


class _Prober(ast.NodeTransformer):
    def __init__(self, probes: Probes) -> None:
        self._probes = probes

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        if isinstance(node, ast.expr):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node in self._probes.within:
            start = int(ast.get_docstring(node) is not None)
            node.body[start:] = _probed(
                node.body[start:] or [ast.Pass()], *self._probes.within[node]
            )
        if isinstance(node, ast.stmt) and node in self._probes.before:
            return _probed([node], *self._probes.before[node])
        return node


def _probed(statements: list[ast.stmt], probe: int, kind: Kind) -> list[ast.stmt]:
    if kind == Kind.COUNT:
        return [_parsed(f"{MODULE}.entries[{probe}] += 1"), *statements]
    if kind == Kind.TIME:
        around = _parsed(f"with {MODULE}.Timed({probe}): pass")
        assert isinstance(around, ast.With)
        around.body = statements
        return [around]
    (branch,) = statements
    assert isinstance(branch, ast.If | ast.While)
    outcome = f"True if ({ast.unparse(branch.test)}) else False"
    branch.test = ast.parse(f"{MODULE}.begin({probe}).end({outcome})", mode="eval").body
    return statements


def _parsed(statement: str) -> ast.stmt:
    return ast.parse(statement).body[0]


def _must_come_first(node: ast.stmt) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or getattr(node, "module", None) == "__future__"
