"""The edits between two sources, each with the functions whose callers it may affect.

docs/selection.md has the rules as a table.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..builds.native import SOURCE
from .moves import Moves
from .outline import Effect, Outline
from .renames import without_renames
from .source import METHODS, MODULE, Source, module_name, owner_of, split
from .syntax import ANYWHERE, Summary

# The names through which each package's compiled code is reached.
EXTENSIONS = {
    "torchrl": "torchrl/__init__.py::=_torchrl",
    "tensordict": "tensordict/__init__.py::=_C",
}
# No code reads these. A package's version file differs in every release.
INERT = re.compile(
    r"\.(md|rst|pyi)$|/(py\.typed|LICENSE[^/]*|\.git\w+)$|^tensordict/_?version\.py$"
)


@dataclass(frozen=True)
class Replaced:
    """A function of base that a new method overrides, or that a statement rebinds."""

    function: str
    # If it is replaced in a subclass only, the methods that show a case to use that subclass.
    users: frozenset[str] = frozenset()


@dataclass
class Edit:
    # `PATH::QUALNAME` or `PATH::<module>`.
    name: str
    # A case that runs one of these on base is affected.
    reaches: set[str] = field(default_factory=set)
    # Of those, the ones whose work it takes over. Each gets cases of its own.
    replaced: set[Replaced] = field(default_factory=set)
    # The rows of the suite's tables that read a name which it binds: each its file and its key.
    rows: set[tuple[str, str]] = field(default_factory=set)
    # It is a function that base lacks.
    new: bool = False
    # For one that has moved and differs: its name on base.
    origin: str = ""
    # Of what it reaches, the functions that read a name of it on one side only.
    on_one_side: set[str] = field(default_factory=set)
    # Those of them whose changed statements are known. It reaches no more than these do.
    read_by_changes: set[str] = field(default_factory=set)
    # It changes the work of importing its module.
    on_import: bool = False
    # Why it may affect any case that imports its module; with `everywhere`, any case at all.
    unknown_reach: str = ""
    everywhere: bool = False
    # The nodes of the source that differ.
    nodes: set[str] = field(default_factory=set, repr=False)
    # Those of them that are names of a module. Where code has moved, one may mean what it did.
    bindings: set[str] = field(default_factory=set, repr=False)

    @property
    def adds_or_removes_method(self) -> bool:
        return any(node.endswith(METHODS) for node in self.nodes)


def edits(
    base: Source, head: Source, native: Collection[str] = (), among: Collection[str] | None = None
) -> list[Edit]:
    """`native` are the build's own files that differ. `among` limits what the edits may reach."""
    paths = [
        path
        for path in sorted(base.files.keys() | head.files.keys())
        if getattr(base.files.get(path), "id", None) != getattr(head.files.get(path), "id", None)
    ]
    compiled = {path for path in paths if SOURCE.search(path) or path.endswith(".so")} | {*native}
    code = [path for path in paths if path not in compiled and not INERT.search(path)]
    head = without_renames(base, head, code)
    change = _Change(base, head, Moves(base, head, code))
    for path in sorted({*code, *compiled}):
        if path in compiled:
            package = path.partition("/")[0]
            change.edit(path, MODULE).nodes.add(EXTENSIONS.get(package, EXTENSIONS["torchrl"]))
        else:
            change.compare(path)
    return change.finished(among)


def _differing(old: Mapping[str, Summary], new: Mapping[str, Summary]) -> list[str]:
    names = sorted(old.keys() | new.keys())
    return [n for n in names if old.get(n, Summary()).digest != new.get(n, Summary()).digest]


class _Change:
    def __init__(self, base: Source, head: Source, moves: Moves) -> None:
        self._base = base
        self._head = head
        self._moves = moves
        self._edits: dict[str, Edit] = {}

    def edit(self, path: str, name: str) -> Edit:
        return self._edits.setdefault(f"{path}::{name}", Edit(f"{path}::{name}"))

    def compare(self, path: str) -> None:
        old, new = self._base.module(path), self._head.module(path)
        if not path.endswith(".py") or old.error or new.error:
            edit, error = self.edit(path, MODULE), old.error or new.error
            edit.unknown_reach = (
                f"{path} does not parse: {error}" if error else f"{path} is not Python"
            )
            edit.everywhere = True
            return
        for name in self._unmoved(path, _differing(old.functions, new.functions)):
            edit = self.edit(path, name)
            edit.nodes.add(edit.name)
            edit.new = name not in old.functions
            owner, _, method = name.rpartition(".")
            if owner in old.classes and (edit.new or name not in new.functions):
                edit.nodes.add(f"{path}::{owner}.{METHODS}")
                edit.reaches |= {f"{c}.{method}" for c in self._base.ancestors(f"{path}::{owner}")}
                edit.replaced.update(self._overridden(f"{path}::{owner}", method))
        for name in self._unmoved(path, _differing(old.classes, new.classes)):
            if name in old.classes or not self._head.methods.get(f"{path}::{name}"):
                edit = self.edit(path, name)
                edit.nodes.add(edit.name)
                edit.reaches |= self._inherited(edit.name)
        self._names(path, old, new)
        self._exports(path, old, new)
        self._effects(path, old, new)
        if old.loads != new.loads:
            self._imported_modules(path)

    def finished(self, among: Collection[str] | None) -> list[Edit]:
        by_node, moves = defaultdict(list), self._moves
        for edit in self._edits.values():
            for node in edit.nodes:
                by_node[node].append(edit)

        def is_settled(function: str) -> bool:
            """Whether it means what it did, or has an edit of its own."""
            return moves.origins.get(function, function) in by_node or moves.alike(function)

        # Nothing of tensordict's depends on TorchRL, and only a name can gain readers on head.
        apart = () if any(node.startswith("tensordict/") for node in by_node) else "tensordict/"
        names = any("::=" in node for node in by_node)
        sources = [self._base, self._head] if names else [self._base]
        sides = Counter[tuple[str, str]]()
        for source in sources if by_node else ():
            functions = source.functions if among is None else among
            for function in (name for name in functions if not name.startswith(apart)):
                for node in by_node.keys() & source.dependencies(function):
                    sides[function, node] += 1
                    for edit in by_node[node]:
                        if not (moves and node in edit.bindings and is_settled(function)):
                            edit.reaches |= {function, *moves.regrouped.get(function, ())}
        for edit in self._edits.values() if names else ():
            if edit.nodes == edit.bindings and not moves:
                on_both = {f for f in edit.reaches for node in edit.nodes if sides[f, node] > 1}
                edit.on_one_side = edit.reaches - on_both
        for path in self._base.files if names else ():
            for key in self._base.module(path).rows:
                for node in by_node.keys() & self._base.row_inputs(path, key):
                    for edit in by_node[node]:
                        if not (moves and node in edit.bindings and moves.same_row(path, key)):
                            edit.rows.add((path, key))
        return [edit for edit in self._edits.values() if not self._is_idle(edit)]

    def _unmoved(self, path: str, names: Iterable[str]) -> Iterator[str]:
        """Of the others, one that differs becomes an edit at its new place."""
        for name in names:
            node = f"{path}::{name}"
            if place := self._moves.places.get(node):
                if not self._moves.alike(node):
                    self.edit(*split(place)).nodes.add(node)
                    self.edit(*split(place)).origin = node
                    if node in self._base.classes:
                        self.edit(*split(place)).reaches |= self._inherited(node)
            elif node not in self._moves.origins:
                yield name

    def _is_idle(self, edit: Edit) -> bool:
        """Imports that no function reads, as for annotations or for a package's exports."""
        path, name = split(edit.name)
        imports = self._base.module(path).imports | self._head.module(path).imports
        idle = edit.bindings if self._moves else {f"{path}::={known}" for known in imports}
        return (
            name == MODULE
            and not (edit.reaches or edit.rows or edit.on_import or edit.unknown_reach)
            and {node for node in edit.nodes if not node.startswith("::")} <= idle
        )

    def _inherited(self, class_: str) -> set[str]:
        """A class without a constructor can be used without running any method of its own."""
        if f"{class_}.__init__" in self._base.functions:
            return set()
        return {m for c in self._base.ancestors(class_) for m in self._base.methods.get(c, ())}

    def _overridden(self, class_: str, method: str) -> Iterator[Replaced]:
        base = self._base
        line = base.descendants.get(class_, ()) if f"{class_}.__init__" in base.functions else ()
        users = frozenset(name for known in line for name in base.methods.get(known, ()))
        for ancestor in base.ancestors(class_):
            if (function := f"{ancestor}.{method}") in base.functions:
                yield Replaced(function, frozenset() if ancestor == class_ else users)

    def _patched(self, source: Source, path: str, target: str) -> Iterator[Replaced]:
        for node in source.look_up(path, target):
            if node in self._base.classes:
                yield from self._overridden(node, target.rpartition(".")[2])
            elif node in self._base.functions:
                yield Replaced(node)

    def _names(self, path: str, old: Outline, new: Outline) -> None:
        for name in _differing(old.names, new.names):
            edit = self.edit(path, MODULE)
            edit.nodes.add(f"{path}::={name}")
            edit.bindings.add(f"{path}::={name}")
            moved = self._moves and self._moves.same_name(path, name)
            if path.endswith("/__init__.py") and name in old.names and not moved:
                edit.nodes.add(f"::={ANYWHERE}{name}")
            edit.on_import |= name in old.type_imports and name in new.imports
            edit.on_import |= bool(new.names.get(name, Summary()).calls)
            edit.on_import |= not self._libraries.issuperset(_libraries(new, [name]))

    def _exports(self, path: str, old: Outline, new: Outline) -> None:
        """`__all__` decides which names `import *` binds."""
        if old.exports == new.exports:
            return
        for name in sorted(_starred(old) ^ _starred(new)):
            for importer in self._head.star_importers(path):
                self.edit(path, MODULE).nodes |= {f"{importer}::={name}", f"::={ANYWHERE}{name}"}

    def _imported_modules(self, path: str) -> None:
        """A module that only one side imports runs its statements on that side only."""
        name = module_name(path)
        # One that is new or gone runs only where an importer asks for it, which is an edit too.
        if not (self._base.file_of(name) and self._head.file_of(name)):
            name = name.rpartition(".")[0]
        before = self._base.loaded_by(name)
        after = self._head.loaded_by(name)
        further = _foreign_loads(self._head, after) - _foreign_loads(self._base, before)
        # A new module that holds moved code costs no more, unless its own statements say so.
        homes = {split(place)[0] for place in self._moves.origins}
        packages = {f"{home.rpartition('/')[0]}/__init__.py" for home in homes}
        more = after - before - ((homes | packages) - self._base.files.keys())
        if (more or further) and path in self._base.files:
            self.edit(path, MODULE).on_import = True
        for source, modules in ((self._base, before - after), (self._head, after - before)):
            # The statements of a module that is new or gone are edits of its own.
            for module in sorted(modules & self._base.files.keys() & self._head.files.keys()):
                for effect in source.module(module).effects:
                    altered = {split(node)[0] for node in source.altered_by(module, effect)}
                    if not (effect.harmless or (altered and altered <= modules)):
                        self._effect(path, source, module, effect)

    def _effects(self, path: str, old: Outline, new: Outline) -> None:
        for source, these, others in ((self._base, old, new), (self._head, new, old)):
            kept = [effect.summary.digest for effect in others.effects]
            for effect in these.effects:
                if effect.summary.digest in kept:
                    kept.remove(effect.summary.digest)
                else:
                    self._effect(path, source, path, effect)

    def _effect(self, path: str, source: Source, module: str, effect: Effect) -> None:
        """An edit of `path` makes a statement of `module` run on the side of `source` only."""
        if not effect.harmless and (altered := source.altered_by(module, effect)):
            edit = self.edit(path, MODULE)
            edit.nodes |= altered
            for node in altered:
                if node in self._base.classes:
                    edit.reaches |= self._inherited(node)
                elif node in self._base.functions and owner_of(node) == node:
                    edit.nodes.add("{}::={}".format(*split(node)))  # its callers may run another
            for target in effect.targets:
                edit.replaced.update(self._patched(source, module, target))
        elif effect.summary.calls - {"__all__.append", "__all__.extend"} or not effect.harmless:
            edit = self.edit(path, MODULE)
            edit.on_import = True
            if not effect.harmless:
                edit.unknown_reach = f"a statement of {module} may change what any later call does"

    @cached_property
    def _libraries(self) -> set[str]:
        """Those that base imports already, or that cost next to nothing."""
        modules = map(self._base.module, self._base.files)
        imported = {name for module in modules for name in _libraries(module, module.imports)}
        return imported | set(sys.stdlib_module_names) | EXTENSIONS.keys()


def _foreign_loads(source: Source, paths: Collection[str]) -> set[str]:
    """What these modules import from other libraries. A known library can have a costly part."""
    cheap = sys.stdlib_module_names | EXTENSIONS.keys()
    loads = {name for path in paths for name in source.module(path).loads}
    return {name for name in loads if name.partition(".")[0] not in cheap}


def _starred(module: Outline) -> set[str]:
    """The names that `import *` takes from it."""
    if module.exports is not None:
        return module.exports
    bound = [*module.names, *module.functions, *module.classes]
    return {name for name in bound if name.isidentifier() and not name.startswith("_")}


def _libraries(module: Outline, names: Collection[str]) -> Iterator[str]:
    for name in names:
        yield from (origin.split(".")[1] for origin in module.imports.get(name, ()))
