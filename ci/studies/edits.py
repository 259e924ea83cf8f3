"""Edits of any function's source."""

import ast
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from torchrl_asv.changes.source import split
from torchrl_asv.git.repository import Commit


@dataclass(frozen=True)
class Code:
    # The first statements of the function, and the last ones of its module.
    body: str = ""
    module: str = ""

    def edit(self, function: str) -> dict[str, Callable[[str], str]]:
        path, name = split(function)
        return {path: lambda text: f"{_inserted(text, name, self.body)}\n{self.module}\n"}


def definition(text: str, qualname: str) -> ast.FunctionDef:
    """The last of that name, or a property's getter."""
    node: ast.AST = ast.parse(text)
    for name in qualname.split("."):
        named = [n for n in ast.iter_child_nodes(node) if getattr(n, "name", "") == name]
        node = [n for n in named if f"@{name}." not in ast.unparse(n).partition("def ")[0]][-1]
    assert isinstance(node, ast.FunctionDef)
    return node


def plain_definition(commit: Commit, function: str) -> ast.FunctionDef | None:
    """None where the commit has none, or has it within another function or a condition."""
    path, name = split(function)
    try:
        return definition(commit.read(path), name)
    except (IndexError, AssertionError):
        return None


def body_start(node: ast.FunctionDef) -> int:
    """The index of the line after its signature and its docstring."""
    first = node.body[0]
    if ast.get_docstring(node) and first.end_lineno:
        return first.end_lineno
    return min(each.lineno for each in (first, *getattr(first, "decorator_list", []))) - 1


def indented(code: str, node: ast.FunctionDef) -> str:
    return textwrap.indent(code, " " * node.body[0].col_offset)


def _inserted(text: str, qualname: str, code: str) -> str:
    node, lines = definition(text, qualname), text.splitlines(keepends=True)
    lines.insert(body_start(node), indented(f"{code}\n", node))
    return "".join(lines)
