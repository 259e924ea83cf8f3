"""Functions and classes that head has in another file, and whether their meaning is the same."""

import functools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping

from .source import METHODS, Source, module_name, owner_of, split
from .state import reflected, regrouped, texts

# What code gets from it depends on the module that it is in.
FILE = "__file__"


class Moves:
    def __init__(self, base: Source, head: Source, paths: Collection[str]) -> None:
        """`paths` are the files that differ."""
        # Each moved function and class of base, with its place on head.
        self.places: dict[str, str] = {}
        gone, arrived = _only_in(base, head, paths), _only_in(head, base, paths)
        moved = {
            f"{gone[key][0]}::{key[1]}": f"{arrived[key][0]}::{key[1]}"
            for key in gone.keys() & arrived.keys()
            if len(gone[key]) == len(arrived[key]) == 1
        }
        doubtful = {*_lost(base, head, moved), *_unregistered(base, head, moved)} if moved else ()
        for node in moved.keys() - doubtful:
            (old, name), (new, _) = split(node), split(moved[node])
            if (members := _members(base, old, name)) == _members(head, new, name):
                self.places |= {f"{old}::{each}": f"{new}::{each}" for each in members}
        self.origins = {new: old for old, new in self.places.items()}
        # By the place on base: those with whom it has stopped or started to share state.
        self.regrouped = regrouped(base, head, self.origins) if self.places else {}
        self._base = _Meanings(base, self.places)
        self._head = _Meanings(head, {})

    def __bool__(self) -> bool:
        return bool(self.places)

    def alike(self, node: str) -> bool:
        """Whether either side's function or class is the same, and its names mean the same."""
        old = self.origins.get(node, node)
        if old in self.regrouped:
            return False
        return self._base.of_definition(old) == self._head.of_definition(self.places.get(old, old))

    def same_name(self, path: str, name: str) -> bool:
        """Whether a module's name stands for the same thing on both sides."""
        return self._base.of_name(path, name) == self._head.of_name(path, name)

    def same_row(self, path: str, key: str) -> bool:
        return self._base.of_row(path, key) == self._head.of_row(path, key)


class _Meanings:
    """What code means, in terms that do not depend on the file that it is in."""

    def __init__(self, source: Source, places: Mapping[str, str]) -> None:
        self._source = source
        self._places = places
        self._nodes: dict[str, Hashable] = {}

    def of_definition(self, node: str) -> set[Hashable]:
        """Without the text of other functions and classes. A change there is their own edit."""
        source = self._source
        return self._of_nodes(source.inputs(node)) | {source.summary(node).digest}

    def of_row(self, path: str, key: str) -> tuple[Hashable, set[Hashable]]:
        reads = self._source.module(path).rows[key].reads
        return self._of_names(path, reads), self._of_nodes(self._source.row_inputs(path, key))

    def of_name(self, path: str, name: str) -> frozenset[Hashable]:
        return frozenset(map(self._identity, self._source.look_up(path, name))) - {None}

    def _of_names(self, path: str, names: Iterable[str]) -> Hashable:
        return frozenset((name, self.of_name(path, name)) for name in names)

    def _of_nodes(self, nodes: Iterable[str]) -> set[Hashable]:
        return set(map(self._of_node, nodes)) - {None}

    def _of_node(self, node: str) -> Hashable:
        if node not in self._nodes:
            source, identity = self._source, self._identity(node)
            text, patches = source.summary(node), source.patch_digests(node)
            if node.endswith(METHODS):
                methods = source.methods.get(owner_of(node), ())
                identity = self._identity(owner_of(node)), frozenset(split(m)[1] for m in methods)
            reads = self._of_names(split(node)[0], text.reads)
            self._nodes[node] = (identity, reads, *patches) if identity else None
        return self._nodes[node]

    def _identity(self, node: str) -> Hashable:
        """None for an unbound name, and for an import that only leads to something else of ours."""
        source, (path, name) = self._source, split(node)
        if name.removeprefix("=") == FILE:
            return node
        if node in source.functions or node in source.classes:
            return self._places.get(node, node)
        module, name = source.module(path), name.removeprefix("=")
        origins = () if name in module.assigned else module.imports.get(name, ())
        if name not in module.names or (origins and self._ours(origins)):
            return None
        return name, module.names[name].digest

    def _ours(self, origins: Iterable[str]) -> bool:
        """Whether each leads to a definition in the source, or to a module of it."""
        source = self._source
        return all(
            source.file_of(origin[1:])
            or any(source.summary(n).digest for n in source.look_up("", origin))
            for origin in origins
        )


def _only_in(
    these: Source, others: Source, paths: Iterable[str]
) -> dict[tuple[str, str], list[str]]:
    """By package and name: the files whose top-level definition only `these` have there."""
    found = defaultdict(list)
    for path in paths:
        ours, theirs = these.module(path), others.module(path)
        for name in (ours.functions | ours.classes).keys() - (theirs.functions | theirs.classes):
            if "." not in name and not theirs.error:
                found[path.partition("/")[0], name].append(path)
    return found


def _lost(base: Source, head: Source, moved: Mapping[str, str]) -> Iterator[str]:
    """Those that code may still seek at their old place, which a fallback would hide."""
    unknown = reflected(base) | reflected(head)
    yield from (node for node in moved if split(node)[0] in unknown)
    for path in base.files.keys() & head.files.keys():
        names = {name for text in texts(head, path) for name in text.reads}
        for name in names | head.module(path).imports.keys():
            for node in moved.keys() & base.look_up(path, name):
                if moved[node] not in head.look_up(path, name):
                    yield node


def _unregistered(base: Source, head: Source, moved: Mapping[str, str]) -> Iterator[str]:
    """Those whose definition runs our code, and that the old place no longer imports."""
    loaded_by = functools.cache(head.loaded_by)
    for old, new in moved.items():
        runs = any(node in base.functions and owner_of(node) != old for node in base.inputs(old))
        if runs and split(new)[0] not in loaded_by(module_name(split(old)[0])):
            yield old


def _members(source: Source, path: str, name: str) -> set[str]:
    """The definition, and all that are within it."""
    module = source.module(path)
    return {each for each in module.functions | module.classes if each.partition(".")[0] == name}
