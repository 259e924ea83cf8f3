"""The state that functions share through a module's names. A move must leave it shared alike."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from .source import Source, split
from .syntax import Summary

# For a function or a class and a name: the nodes of that name through which it has its state.
Uses = dict[tuple[str, str], set[str]]


def regrouped(base: Source, head: Source, origins: Mapping[str, str]) -> dict[str, set[str]]:
    """The functions and classes that share state with others than before, each with all sharers.

    `origins` has the place on base of each that has moved. The result has the places on base.
    """
    rebound = {*_rebound(base), *_rebound(head)}
    old = _uses(base, rebound)
    new = {(origins.get(user, user), name): n for (user, name), n in _uses(head, rebound).items()}
    common = old.keys() & new.keys()
    before, after = (_groups({key: uses[key] for key in common}) for uses in (old, new))
    found: dict[str, set[str]] = defaultdict(set)
    for key in common:
        if before[key] != after[key]:
            found[key[0]] |= base.functions.keys() & set().union(*before[key], *after[key])
    return dict(found)


def texts(source: Source, path: str) -> list[Summary]:
    """All the code of a module."""
    module = source.module(path)
    named = (*module.functions.values(), *module.classes.values(), *module.names.values())
    return [*named, *(effect.summary for effect in module.effects)]


def reflected(source: Source) -> set[str]:
    """The modules that code has as an object, and so may read or set any name of."""
    found = set()
    for path in source.files:
        imports = source.module(path).imports
        for text in texts(source, path):
            if (
                text.calls & {"globals", "eval", "exec"}
                or {"sys.modules", "__name__"} <= text.reads
            ):
                found.add(path)
            for name in text.reads:
                root, dot, rest = name.partition(".")
                origins = [each + dot + rest for each in imports.get(root, ())] if root else [name]
                found.update(filter(None, (source.file_of(each[1:]) for each in origins)))
    return found


def _rebound(source: Source) -> Iterator[str]:
    """The names of modules that get another value later."""
    for path in source.files:
        for text in texts(source, path):
            for target in text.rebinds:
                name = target.rpartition(".")[2]
                if any(node.endswith(f"::={name}") for node in source.look_up(path, target)):
                    yield name


def _uses(source: Source, rebound: set[str]) -> Uses:
    """An import shares an object. But of a name that is rebound, it keeps a value of its own."""
    found = defaultdict(set)
    for user in (*source.functions, *source.classes):
        assigned = (source.look_up(split(user)[0], name) for name in source.summary(user).rebinds)
        for node in source.inputs(user).union(*assigned):
            path, _, name = node.partition("::=")
            if name in rebound or (name and name in source.module(path).mutable):
                found[user, name].add(node)
    return found


def _groups(uses: Uses) -> dict[tuple[str, str], set[frozenset[str]]]:
    """In place of each node, all its users."""
    users = defaultdict(set)
    for (user, _), nodes in uses.items():
        for node in nodes:
            users[node].add(user)
    groups = {node: frozenset(each) for node, each in users.items()}
    return {key: {groups[node] for node in nodes} for key, nodes in uses.items()}
