"""A function's body as steps, and which steps of two versions are the same.

A step is a simple statement, or the heading of a compound one. Each `elif` and `else` of an `if` is
a step beside it, so that a new first branch leaves the others as they were.
"""

import ast
import difflib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .syntax import running, text_of

Function = ast.FunctionDef | ast.AsyncFunctionDef
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


@dataclass(eq=False)
class Step:
    # None for an `else`, an `except` and a `case`, before which no statement can stand.
    node: ast.stmt | None
    heading: str
    blocks: list[list["Step"]]
    # The syntax tree's own list for each block.
    homes: list[list[ast.stmt]] = field(default_factory=list)

    @cached_property
    def body(self) -> str:
        return repr([[step.whole for step in block] for block in self.blocks])

    @property
    def whole(self) -> str:
        return self.heading + self.body

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, Function)

    @property
    def parts(self) -> list[ast.AST]:
        """All of it but its blocks."""
        if not self.node:
            return []
        return _heading(self.node) if self.blocks else [self.node]

    @property
    def lines(self) -> tuple[int, int]:
        """The first and the last of its heading."""
        assert self.node
        if not self.blocks:
            return self.node.lineno, self.node.end_lineno or self.node.lineno
        lines = [self.node.lineno]
        for part in (part for each in self.parts for part in ast.walk(each)):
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
    if not any(hasattr(node, name) for name in BLOCKS):
        return Step(node, text_of(node), [])
    clauses = [_with_block(None, heading_of(each), each.body) for each in _clauses(node)]
    heading = heading_of(node) + "".join(clause.heading for clause in clauses)
    if isinstance(node, Function):
        heading += nature(node)
    homes = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
    return Step(node, heading, [*map(steps_of, homes), clauses], homes)


def heading_of(node: ast.AST) -> str:
    return f"{type(node).__name__} {getattr(node, 'name', '')} {text_of(_heading(node))}"


def _with_block(node: ast.stmt | None, heading: str, body: list[ast.stmt]) -> Step:
    return Step(node, heading, [steps_of(body)], [body])


def _clauses(node: ast.stmt) -> Sequence[ast.ExceptHandler | ast.match_case]:
    return [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]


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
    yield _with_block(node, f"{word} {text_of(node.test)}", node.body)
    match list(running(node.orelse)):
        case [ast.If() as further]:
            yield from _branches(further, "elif")
        case [_, *_]:
            yield _with_block(None, "else", node.orelse)


def _heading(node: ast.AST) -> list[ast.AST]:
    """What decides which of its blocks run, and how."""
    values = (value for name, value in ast.iter_fields(node) if name not in (*BLOCKS, "returns"))
    parts = (part for value in values for part in (value if isinstance(value, list) else [value]))
    return [part for part in parts if isinstance(part, ast.AST)]


# Steps are paired by the first of these in which they agree. Only compound ones need the last two.
KEYS: Sequence[Callable[[Step], object]] = (
    lambda step: step.whole,
    lambda step: step.heading,
    lambda step: (step.body, step.is_function) if step.blocks and step.node else step,
    lambda step: type(step.node) if step.blocks else step,
)


Pair = tuple[Step | None, Step | None]


def aligned(
    old: Sequence[Step], new: Sequence[Step], keys: Sequence[Callable[[Step], object]] = KEYS
) -> Iterator[Pair]:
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


def removals(pairs: Sequence[Pair], owner: Step, block: int) -> Iterator[Step]:
    """Puts a `pass` into that block of head wherever steps are gone and none has come."""
    home = owner.homes[block]
    runs = [list(run) for _, run in itertools.groupby(pairs, key=all)]
    for number, run in enumerate(runs):
        if (first := run[0][0]) and not any(new for _, new in run):
            before = runs[number - 1][-1][1] if number else None
            after = runs[number + 1][0][1] if runs[number + 1 :] else None
            is_branch = first.heading.startswith(("elif ", "else"))
            if is_branch and before and isinstance(before.node, ast.If):
                yield _mark(before.node.orelse, 0, before.node.lineno)
            elif after and after.node and after.node in home:
                yield _mark(home, home.index(after.node), after.node.lineno)
            else:
                yield _mark(home, len(home), home[-1].lineno if home else owner.lines[0])


def _mark(home: list[ast.stmt], place: int, line: int) -> Step:
    home.insert(place, mark := ast.Pass(lineno=line, col_offset=0))
    return Step(mark, "", [])
