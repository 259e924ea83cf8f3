"""Functions and classes that head has in another file, and whether their meaning is the same."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping

from .source import METHODS, Source, owner_of, split
from .state import regrouped

# What code gets from these depends on the module that it is in.
REFLECTIVE = frozenset({"globals", "__file__"})


class Moves:
    def __init__(self, base: Source, head: Source, paths: Collection[str]) -> None:
        """`paths` are the files that differ."""
        # Each moved function and class of base, with its place on head.
        self.places: dict[str, str] = {}
        gone, arrived = _only_in(base, head, paths), _only_in(head, base, paths)
        for key in gone.keys() & arrived.keys():
            if len(gone[key]) == len(arrived[key]) == 1:
                (old,), (new,) = gone[key], arrived[key]
                if _looks_up_in_vain(head, old, key[1]):
                    continue
                if (members := _members(base, old, key[1])) == _members(head, new, key[1]):
                    self.places |= {f"{old}::{name}": f"{new}::{name}" for name in members}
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
        if name.removeprefix("=") in REFLECTIVE:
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


def _looks_up_in_vain(source: Source, path: str, name: str) -> bool:
    """Whether the module may seek the name in `globals()`, and does not import it back."""
    module = source.module(path)
    seeks = any("globals" in function.calls for function in module.functions.values())
    return seeks and name not in module.imports


def _members(source: Source, path: str, name: str) -> set[str]:
    """The definition, and all that are within it."""
    module = source.module(path)
    return {each for each in module.functions | module.classes if each.partition(".")[0] == name}
