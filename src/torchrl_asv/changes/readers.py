"""The functions that read a constant whose value has changed, each with its names for it."""

import ast
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .change import Edit
from .source import Source, split
from .syntax import parsed, text_of

# A name with more, such as a logger, is met by any case that runs one of them.
MOST_READERS = 20

Readers = dict[str, set[str]]
# Classes of one file are read one after another.
_parsed = functools.lru_cache(maxsize=4)(parsed)


@dataclass
class Reader:
    # The first edit whose constant it reads, and its names for all that it reads.
    edit: str
    names: set[str] = field(default_factory=set)


def readers_of(base: Source, head: Source, edits: Sequence[Edit]) -> dict[str, Reader]:
    found: dict[str, Reader] = {}
    for edit in (edit for edit in edits if edit.name.startswith("torchrl/")):
        for readers in (*_of_constants(base, head, edit), *_of_attributes(base, head, edit)):
            for function, names in readers.items() if len(readers) <= MOST_READERS else ():
                if function in base.functions:
                    found.setdefault(function, Reader(edit.name)).names.update(names)
    return found


def loaded_by(node: ast.AST) -> set[str]:
    """The names that it reads, and the attributes with their dots."""
    parts = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
    loads = (each for each in parts if isinstance(each.ctx, ast.Load))
    return {each.id if isinstance(each, ast.Name) else f".{each.attr}" for each in loads}


def _of_constants(base: Source, head: Source, edit: Edit) -> Iterator[Readers]:
    path = split(edit.name)[0]
    for name in sorted(base.module(path).assigned & head.module(path).assigned):
        if (node := f"{path}::={name}") in edit.bindings:
            ours = (function for function in head.functions if function.startswith("torchrl/"))
            found = {f: names for f in ours if (names := head.names_for(f, node))}
            yield {f: names | {f".{each}" for each in names} for f, names in found.items()}


def _of_attributes(base: Source, head: Source, edit: Edit) -> Iterator[Readers]:
    path, name = split(edit.name)
    if name not in base.module(path).classes or name not in head.module(path).classes:
        return
    old, new = (_values(source, edit.name) for source in (base, head))
    for attribute in sorted(each for each in old if each in new and old[each] != new[each]):
        family = {*head.ancestors(edit.name), *head.descendants[edit.name]}
        yield {
            f"{class_}.{method.name}": {f".{attribute}"}
            for class_ in sorted(family)
            for method in _body(head, class_)
            if class_.startswith("torchrl/") and isinstance(method, ast.FunctionDef)
            if f".{attribute}" in loaded_by(method)
        }


def _values(source: Source, class_: str) -> dict[str, str]:
    found = {}
    for node in _body(source, class_):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                found[ast.unparse(target)] = text_of(node.value)
    return found


def _body(source: Source, class_: str) -> list[ast.stmt]:
    path, name = split(class_)
    body = _parsed(source.files[path].read()).body
    for part in name.split("."):
        classes = (node for node in body if isinstance(node, ast.ClassDef))
        body = next((node.body for node in classes if node.name == part), [])
    return body
