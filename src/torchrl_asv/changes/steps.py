"""A function's body as steps, and which steps of two versions are the same.

A step is a simple statement, or the heading of a compound one. Each `elif` and `else` of an `if` is
a step beside it, so that a new first branch leaves the others as they were.
"""

import ast
import difflib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from .syntax import running, text_of

Function = ast.FunctionDef | ast.AsyncFunctionDef
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


@dataclass(eq=False)
class Step:
    # None for an `else`, which has no code of its own.
    node: ast.stmt | None
    heading: str
    blocks: list[list["Step"]]

    @cached_property
    def body(self) -> str:
        return repr([[step.whole for step in block] for block in self.blocks])

    @property
    def whole(self) -> str:
        return self.heading + self.body

    @property
    def lines(self) -> tuple[int, int]:
        """The first and the last of its heading."""
        assert self.node
        if not self.blocks:
            return self.node.lineno, self.node.end_lineno or self.node.lineno
        lines = [self.node.lineno]
        if not isinstance(self.node, ast.Try | ast.TryStar | ast.Match):
            for part in (part for field in _heading(self.node) for part in ast.walk(field)):
                if isinstance(part, ast.expr | ast.arg):
                    lines += [part.lineno, part.end_lineno or part.lineno]
        return min(lines), max(lines)


def steps_of(body: list[ast.stmt]) -> list[Step]:
    found: list[Step] = []
    for node in running(body):
        if isinstance(node, ast.If):
            found += _branches(node, "if")
        elif not (isinstance(node, ast.AnnAssign) and node.value is None):
            found.append(step_of(node))
    return found


def step_of(node: ast.stmt) -> Step:
    if not any(hasattr(node, field) for field in BLOCKS):
        return Step(node, text_of(node), [])
    blocks = [getattr(node, "body", [])]
    blocks += [part.body for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ()))]
    blocks += [getattr(node, "orelse", []), getattr(node, "finalbody", [])]
    heading = f"{type(node).__name__} {getattr(node, 'name', '')} {text_of(_heading(node))}"
    if isinstance(node, Function):
        heading += nature(node)
    return Step(node, heading, list(map(steps_of, blocks)))


def nature(function: Function) -> str:
    """What any of its statements decides for all of it, even one that never runs."""
    declared, yields, pending = set[str](), False, list[ast.AST](function.body)
    while pending:
        node = pending.pop()
        yields |= isinstance(node, ast.Yield | ast.YieldFrom)
        if isinstance(node, ast.Global | ast.Nonlocal):
            declared.update(node.names)
        if not isinstance(node, Function | ast.Lambda):
            pending += ast.iter_child_nodes(node)
    return repr((sorted(declared), yields))


def _branches(node: ast.If, word: str) -> Iterator[Step]:
    yield Step(node, f"{word} {text_of(node.test)}", [steps_of(node.body)])
    match list(running(node.orelse)):
        case [ast.If() as further]:
            yield from _branches(further, "elif")
        case [_, *_]:
            yield Step(None, "else", [steps_of(node.orelse)])


def _heading(node: ast.AST) -> list[ast.AST]:
    """What decides which of its blocks run, and how."""
    found = []
    for field, value in ast.iter_fields(node):
        parts = [
            p for p in (value if isinstance(value, list) else [value]) if isinstance(p, ast.AST)
        ]
        if field in ("handlers", "cases"):
            found += [inner for part in parts for inner in _heading(part)]
        elif field not in (*BLOCKS, "returns"):
            found += parts
    return found


# Steps are paired by the first of these in which they agree. Only compound ones need the last two.
KEYS: Sequence[Callable[[Step], object]] = (
    lambda step: step.whole,
    lambda step: step.heading,
    lambda step: step.body if step.blocks and step.node else step,
    lambda step: type(step.node) if step.blocks else step,
)


def aligned(
    old: Sequence[Step], new: Sequence[Step], keys: Sequence[Callable[[Step], object]] = KEYS
) -> Iterator[tuple[Step | None, Step | None]]:
    """Each step with its counterpart, if it has one, in an order that both sides keep."""
    if not (keys and old and new):
        yield from ((step, None) for step in old)
        yield from ((None, step) for step in new)
        return
    before, after = ([keys[0](step) for step in steps] for steps in (old, new))
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        these, those = old[old_start:old_end], new[new_start:new_end]
        yield from (
            zip(these, those, strict=True) if kind == "equal" else aligned(these, those, keys[1:])
        )
