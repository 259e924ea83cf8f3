"""The statements in which edited functions differ, and both sides' source with probes at them."""

import ast
import copy
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from . import probing
from .change import Edit
from .probing import Kind, Probes
from .readers import loaded_by, readers_of
from .source import Source, split
from .steps import Function, Step, aligned, heading_of, removals, step_of
from .syntax import dotted, parsed, running

BASE, HEAD = 0, 1
# What these decorate is compiled from its source, where no probe can stand.
COMPILERS = ("jit", "script")
# A function that names one of these has branches which no trace takes.
ASKS_COMPILER = frozenset({"is_compiling", "is_dynamo_compiling"})


@dataclass(frozen=True)
class Statement:
    """A changed one. A compound statement's lines are those of its heading.

    One that reads a changed constant is changed too.
    Where head only lacks statements, it has one that stands for them, with a neighbour's line.
    """

    # The edit that it is part of, or the function in which it reads a constant.
    function: str
    side: int
    first: int
    last: int
    # At most it decides which others run: a condition, a further parameter, a removal's mark.
    only_decides: bool
    # It lies on the way to a `raise`, which no benchmark takes.
    raises: bool
    # The names in it, and the names and texts in the conditions that guard it.
    words: frozenset[str]


@dataclass(frozen=True)
class _Place:
    function: str
    guards: frozenset[str] = frozenset()


class Statements:
    """Each probe has a number from 1. An unchanged statement's is the same on both sides."""

    def __init__(self, base: Source, head: Source, edits: Sequence[Edit]) -> None:
        """It also takes from what the `edits` reach whatever the statements show more exactly."""
        self.changed: dict[int, Statement] = {}
        # The edit that each probe is in.
        self.functions: dict[int, str] = {}
        # The probes that take a time.
        self.timed: list[int] = []
        # For each rewritten condition: the first unchanged statement that it guards, and its own
        # probe on each side.
        self.rewritten: dict[int, tuple[int, int]] = {}
        # The edits that may do something else under `torch.compile`.
        self.ask_compiler: set[str] = set()
        self._sources = base, head
        self._trees: list[dict[str, ast.Module]] = [{}, {}]
        self._probes = Probes(), Probes()
        self._constants = readers_of(base, head, edits)
        # The functions that are not edited, and read a changed constant.
        self.readers = self._constants.keys() - {edit.name for edit in edits}
        for edit in (*edits, *map(Edit, sorted(self.readers))):
            if edit.name.startswith("torchrl/") and not edit.unknown_reach:
                self._compare_definitions(edit)
        # The functions whose statements show all that they change.
        self.probed = set(self.functions.values())
        for edit in edits:  # only changed statements read a name that one side lacks
            edit.read_by_changes = edit.on_one_side & (self.probed - self.readers)
            edit.reaches -= edit.read_by_changes

    def edit_of(self, function: str) -> str:
        """The edit through which a probed function has changed."""
        return self._constants[function].edit if function in self.readers else function

    def on_head(self) -> dict[int, Statement]:
        return {probe: each for probe, each in self.changed.items() if each.side == HEAD}

    @cached_property
    def by_function(self) -> dict[str, set[int]]:
        found = defaultdict(set)
        for probe, statement in self.changed.items():
            found[statement.function].add(probe)
        return found

    def probed_files(self, side: int) -> dict[str, str]:
        """It may be asked once for each side."""
        trees = self._trees[side].items()
        return {path: probing.with_probes(tree, self._probes[side]) for path, tree in trees}

    def _compare_definitions(self, edit: Edit) -> None:
        names = edit.origin or edit.name, edit.name
        old, new = (self._definitions(side, name) for side, name in enumerate(names))
        around: dict[object, str] = dict([*old.items(), *new.items()])
        decorators = (d for function in (*old, *new) for d in function.decorator_list)
        if any(dotted(getattr(d, "func", d)).endswith(COMPILERS) for d in decorators):
            return
        pairs = list(aligned([*map(step_of, old)], [*map(step_of, new)]))
        # What stands around it, or what its names mean, may differ where its text does not.
        hidden = bool(edit.origin) or all(a and b and a.whole == b.whole for a, b in pairs)
        hidden |= any(around[a.node] != around[b.node] for a, b in pairs if a and b)
        hidden &= edit.name not in self.readers
        if any(ASKS_COMPILER & _words(function) for function in (*old, *new)):
            self.ask_compiler.add(edit.name)
        for pair in pairs:
            self._compare_function(pair, _Place(edit.name), hidden)

    def _definitions(self, side: int, function: str) -> dict[Function, str]:
        path, name = split(function)
        source = self._sources[side]
        if name not in source.module(path).functions:
            return {}
        if path not in self._trees[side]:
            self._trees[side][path] = parsed(source.files[path].read())
        return dict(_named(self._trees[side][path], name.split(".")))

    def _compare_function(self, pair: Sequence[Step | None], place: _Place, hidden: bool) -> None:
        """A heading that differs counts as a statement which runs at each call, and spans it."""
        old, new = pair
        if not (old and new):
            one = old or new
            assert one
            if not any(one.blocks):  # it does nothing, which may be the change
                self._add_entry(one, BASE if old else HEAD, place, Kind.TIME)
        elif hidden or old.heading != new.heading or self._reads_change(new, place):
            is_visible = not (hidden or self._reads_change(new, place))
            harmless = is_visible and _only_gains_parameters(old, new)
            for side, step in enumerate((old, new)):
                self._add_entry(step, side, place, Kind.COUNT if harmless else Kind.TIME)
        self._compare_blocks(old, new, place)

    def _compare_blocks(self, old: Step | None, new: Step | None, place: _Place) -> None:
        blocks = (old.blocks if old else []), (new.blocks if new else [])
        both = itertools.zip_longest(*blocks, fillvalue=list[Step]())
        for number, (these, those) in enumerate(both):
            doomed = [_is_doomed(these), _is_doomed(those)]
            guards, pairs = place.guards, list(aligned(these, those))
            for pair in pairs:
                last = pair[HEAD] or pair[BASE]
                assert last
                if isinstance(last.node, ast.If):  # an `else` has the guards of its `if`
                    guards = place.guards | _words(last.node.test) | _texts(last.node.test)
                inner = _Place(place.function, guards if last.blocks else place.guards)
                self._compare_steps(pair, inner, doomed)
            # Under another heading, an empty block may be none.
            if old and new and new.homes[number:] and (those or old.heading == new.heading):
                for mark in removals(pairs, new, number):
                    self._add_changed(mark, HEAD, place, Kind.COUNT, doomed[BASE])

    def _compare_steps(
        self, pair: Sequence[Step | None], place: _Place, doomed: Sequence[bool]
    ) -> None:
        old, new = pair
        is_same = old and new and old.heading == new.heading and not self._reads_change(new, place)
        if old and new and is_same:
            if old.node and new.node:
                probe = self._number(place)
                for side, node in enumerate((old.node, new.node)):
                    self._probes[side].before[node] = probe, Kind.COUNT
        else:
            for side, step in enumerate(pair):
                if step and step.node:
                    kind = Kind.TEST if isinstance(step.node, ast.If | ast.While) else Kind.TIME
                    self._add_changed(step, side, place, kind, doomed[side])
        if any(step and step.is_function for step in pair):
            self._compare_function(pair, place, hidden=False)
        else:
            self._compare_blocks(old, new, place)
        if old and new and not is_same:
            self._note_rewritten(old, new)

    def _reads_change(self, step: Step, place: _Place) -> bool:
        reader = self._constants.get(place.function)
        return bool(reader and any(reader.names & loaded_by(part) for part in step.parts))

    def _note_rewritten(self, old: Step, new: Step) -> None:
        if isinstance(old.node, ast.If | ast.While) and isinstance(new.node, ast.If | ast.While):
            before, after = (probes.before for probes in self._probes)
            guarded = (after[step.node][0] for step in new.blocks[0] if step.node)
            if first := next((probe for probe in guarded if probe not in self.changed), None):
                self.rewritten[first] = before[old.node][0], after[new.node][0]

    def _add_changed(self, step: Step, side: int, place: _Place, kind: Kind, raises: bool) -> None:
        assert step.node
        probe = self._number_changed(step, side, place, kind, raises)
        self._probes[side].before[step.node] = probe, kind

    def _add_entry(self, function: Step, side: int, place: _Place, kind: Kind) -> None:
        assert function.node
        probe = self._number_changed(function, side, place, kind, raises=False)
        self._probes[side].within[function.node] = probe, kind

    def _number(self, place: _Place) -> int:
        self.functions[probe := len(self.functions) + 1] = place.function
        return probe

    def _number_changed(
        self, step: Step, side: int, place: _Place, kind: Kind, raises: bool
    ) -> int:
        assert step.node
        test = getattr(step.node, "test", None) if kind == Kind.TEST else None
        binds = test and any(isinstance(node, ast.NamedExpr) for node in ast.walk(test))
        only_decides = kind != Kind.TIME and not binds
        words = place.guards if step.blocks else place.guards | _words(step.node)
        probe = self._number(place)
        if kind != Kind.COUNT:
            self.timed.append(probe)
        self.changed[probe] = Statement(
            place.function, side, *step.lines, only_decides, raises, words
        )
        return probe


def _named(node: ast.AST, path: Sequence[str], around: str = "") -> Iterator[tuple[Function, str]]:
    """The definitions of a qualified name, each with the conditions under which it stands."""
    for child in ast.iter_child_nodes(node):
        inner = f"{around} else" if child in getattr(node, "orelse", ()) else around
        if isinstance(child, Function):
            if [child.name] == path and any(running([child])):
                yield child, inner
        elif isinstance(child, ast.ClassDef):
            if child.name == path[0] and path[1:]:
                yield from _named(child, path[1:])
        elif hasattr(child, "body") and not isinstance(child, ast.expr):
            yield from _named(child, path, inner + heading_of(child))


def _is_doomed(block: Sequence[Step]) -> bool:
    """Whether it ends in a `raise`, and nothing leaves it before."""
    if not (block and isinstance(block[-1].node, ast.Raise)):
        return False
    nodes = (node for step in block if step.node for node in ast.walk(step.node))
    return not any(isinstance(node, ast.Return | ast.Continue | ast.Break) for node in nodes)


def _only_gains_parameters(old: Step, new: Step) -> bool:
    """Whether head only has further ones, with plain defaults, that no old call would fill."""
    before, after = old.node, new.node
    assert isinstance(before, Function) and isinstance(after, Function)
    known = {each.arg for each in ast.walk(before.args) if isinstance(each, ast.arg)}
    trimmed = copy.deepcopy(after.args)
    while trimmed.defaults and trimmed.args[-1:] and not trimmed.vararg:
        if trimmed.args[-1].arg in known or not isinstance(trimmed.defaults[-1], ast.Constant):
            break
        del trimmed.args[-1], trimmed.defaults[-1]
    kept = [
        (each, default)
        for each, default in zip(trimmed.kwonlyargs, trimmed.kw_defaults, strict=True)
        if each.arg in known or not isinstance(default, ast.Constant)
    ]
    trimmed.kwonlyargs, trimmed.kw_defaults = [a for a, _ in kept], [d for _, d in kept]
    without = copy.copy(after)
    without.args = trimmed
    return step_of(without).heading == old.heading


def _words(node: ast.AST) -> frozenset[str]:
    names = (getattr(each, "id", None) or getattr(each, "attr", "") for each in ast.walk(node))
    return frozenset(names) - {"", "self"}


def _texts(node: ast.AST) -> set[str]:
    values = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return {value for value in values if isinstance(value, str)}
