"""Packages as a graph: what each function depends on, other than the functions that it calls.

| Node | Is |
|---|---|
| `PATH::QUALNAME` | A function, or a class's own statements |
| `PATH::CLASS.<methods>` | Which methods a class defines |
| `PATH::=NAME` | What binds a module's name, other than `def` and `class` |
| `::=?NAME` | That name in any package, which the suite looks up as it runs |
| `PATH::<module>` | A module's statements whose effect cannot be placed |
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from ..support.hashing import digest
from .files import Files, Outlines
from .outline import Effect, Outline
from .syntax import ANYWHERE, Summary

MODULE, METHODS = "<module>", "<methods>"
# What runs when a class is called or subclassed while a module is imported.
CONSTRUCTORS = ("__new__", "__init__", "__call__", "__init_subclass__")


def split(node: str) -> tuple[str, str]:
    path, _, name = node.partition("::")
    return path, name


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def owner_of(function: str) -> str:
    """The class of a method, and otherwise the function itself."""
    path, name = split(function)
    return f"{path}::{name.rpartition('.')[0] or name}"


class Source:
    def __init__(self, files: Files, outlines: Outlines) -> None:
        self.files = files
        self._outlines = outlines
        self._looked_up: dict[tuple[str, str], frozenset[str]] = {}
        self._dependencies: dict[str, frozenset[str]] = {}
        self._fingerprints: dict[str, str] = {}
        self._stamps: dict[frozenset[str], str] = {}

    def with_files(self, files: Files) -> "Source":
        return Source({**self.files, **files}, self._outlines)

    def module(self, path: str) -> Outline:
        if path not in self.files or not path.endswith(".py"):
            return Outline()
        return self._outlines.of(path, self.files[path])

    @cached_property
    def functions(self) -> dict[str, Summary]:
        return {f"{p}::{n}": f for p in self.files for n, f in self.module(p).functions.items()}

    @cached_property
    def classes(self) -> dict[str, Summary]:
        return {f"{p}::{n}": c for p in self.files for n, c in self.module(p).classes.items()}

    @cached_property
    def methods(self) -> dict[str, list[str]]:
        """By class."""
        found = defaultdict(list)
        for function in self.functions:
            if owner_of(function) != function:
                found[owner_of(function)].append(function)
        return found

    def relocated(self, function: str) -> str:
        """The function, or if it is gone, the only one of its package that has its name."""
        path, name = split(function)
        if function in self.functions or name == MODULE:
            return function
        homes = self._homes.get((path.partition("/")[0], name), ())
        return homes[0] if len(homes) == 1 else function

    @cached_property
    def _homes(self) -> dict[tuple[str, str], list[str]]:
        found = defaultdict(list)
        for function in self.functions:
            found[function.partition("/")[0], split(function)[1]].append(function)
        return found

    @cached_property
    def descendants(self) -> dict[str, list[str]]:
        """By class, itself included."""
        found = defaultdict(list)
        for class_ in self.classes:
            for ancestor in self.ancestors(class_):
                found[ancestor].append(class_)
        return found

    @cached_property
    def namers(self) -> dict[str, set[str]]:
        """For each class and plain function, the functions that name it."""
        found = defaultdict(set)
        for function, text in self.functions.items():
            for name in text.reads:
                for node in self.named(split(function)[0], name):
                    found[owner_of(node)].add(function)
        return found

    def ancestors(self, class_: str) -> list[str]:
        """The class comes first."""
        found = [class_]
        for known in found:
            path, name = split(known)
            bases = self.module(path).bases.get(name, ())
            named = set().union(*(self.named(path, base) for base in bases))
            found += sorted(node for node in named if node in self.classes and node not in found)
        return found

    def dependencies(self, function: str) -> frozenset[str]:
        """The nodes whose change may change what the function does."""
        if function not in self._dependencies:
            path, name = split(function)
            own = self.functions.get(function, Summary())
            named = self._look_up_all(path, own.reads)
            # To name a function is not to run it. The footprint shows which ones ran.
            nodes = self._inputs({node for node in named if "::=" in node})
            nodes |= {node for node in named if node in self.classes}
            nodes |= {function, f"{path}::={name.partition('.')[0]}"}
            nodes |= self._inputs(self._run_by(path, own.early_calls))
            if owner_of(function) != function:
                nodes |= self._of_class(owner_of(function))
            self._dependencies[function] = frozenset(nodes)
        return self._dependencies[function]

    def names_for(self, function: str, constant: str) -> set[str]:
        """The names by which a function reads that node, or a value that is made from it."""
        found: set[str] = set()
        if constant not in self.dependencies(function):
            return found
        for read in self.functions[function].reads:
            named = {node for node in self.look_up(split(function)[0], read) if "::=" in node}
            if constant in self._inputs(named):
                bound = {node.partition("::=")[2] for node in named}
                found.update([part for part in read.split(".") if part in bound][-1:])
        return found

    def inputs(self, node: str) -> frozenset[str]:
        """The dependencies of a function, or those that any method of a class has."""
        return self.dependencies(f"{node}.__init__" if node in self.classes else node)

    def fingerprint(self, function: str) -> str:
        """Equal in two sources when the function and all that it depends on are."""
        if function not in self._fingerprints:
            nodes = [function] if function.endswith(MODULE) else self.dependencies(function)
            self._fingerprints[function] = digest(sorted(filter(None, map(self._digest, nodes))))
        return self._fingerprints[function]

    def stamp(self, functions: frozenset[str]) -> str:
        if functions not in self._stamps:
            self._stamps[functions] = "".join(map(self.fingerprint, sorted(functions)))
        return self._stamps[functions]

    def look_up(self, path: str, name: str) -> frozenset[str]:
        """What a dotted name in a module stands for, and each import on the way."""
        if (path, name) not in self._looked_up:
            self._looked_up[path, name] = frozenset()  # imports may form a circle
            self._looked_up[path, name] = frozenset(self._look_up(path, name))
        return self._looked_up[path, name]

    def named(self, path: str, name: str) -> frozenset[str]:
        """The same, with what an alias or a table of that name holds."""
        nodes = self.look_up(path, name)
        tables = [node for node in nodes if "::=" in node]
        return nodes.union(*(self._look_up_all(split(n)[0], self.summary(n).reads) for n in tables))

    def altered_by(self, path: str, effect: Effect) -> set[str]:
        """The nodes that a module's statement patches. With none, it may change anything."""
        found = set()
        for target in effect.targets:
            named = self.look_up(path, target)
            methods = {node for node in named if owner_of(node) != node and node in self.functions}
            found |= methods or {node for node in named if self._is_value(node)}
        return found

    def row_inputs(self, path: str, key: str) -> set[str]:
        """The names that a row of one of the suite's tables reads, with what makes their values."""
        named = self._look_up_all(path, self.module(path).rows[key].reads)
        return self._inputs({node for node in named if "::=" in node})

    def file_of(self, module: str) -> str | None:
        stem = module.replace(".", "/")
        return next((f for f in (f"{stem}/__init__.py", f"{stem}.py") if f in self.files), None)

    def loaded_by(self, module: str) -> set[str]:
        """The files of all the modules that importing this one runs, itself included."""
        found: set[str] = set()
        names = [module]
        for name in names:
            parts = name.split(".")
            files = {self.file_of(".".join(parts[: n + 1])) for n in range(len(parts))}
            for file in filter(None, files - found):
                found.add(file)
                names += self.module(file).loads
        return found

    def star_importers(self, path: str) -> Iterator[str]:
        """The modules that take all of this one's exports."""
        for other in self.files:
            if any(self.file_of(o[1:]) == path for o in self.module(other).imports.get("*", ())):
                yield other

    def _is_value(self, node: str) -> bool:
        path, name = split(node)
        module, bare = self.module(path), name.removeprefix("=")
        bound = name != bare and bare in module.names and bare not in module.imports
        return bound or name in module.functions or name in module.classes

    def _look_up(self, path: str, dotted: str) -> Iterator[str]:
        name, _, rest = dotted.partition(".")
        if name.startswith(ANYWHERE):
            yield f"::={name}"
            return
        if not name:
            parts = rest.split(".")
            for depth in range(len(parts), 0, -1):
                stem, inner = "/".join(parts[:depth]), ".".join(parts[depth:])
                for file in (f"{stem}/__init__.py", f"{stem}.py"):
                    if inner and file in self.files:
                        yield from self.look_up(file, inner)
                        return
            return
        module = self.module(path)
        yield f"{path}::={name}"
        for known in {name, f"{name}.{rest.partition('.')[0]}"}:
            if known in module.functions or known in module.classes:
                yield f"{path}::{known}"
        for origin in module.imports.get(name, ()):
            yield from self.look_up("", f"{origin}.{rest}".rstrip("."))
        if "*" in module.imports and not self._binds(path, name):
            yield f"{path}::=*"
            for origin in module.imports["*"]:
                yield from self.look_up("", f"{origin}.{dotted}")

    def _binds(self, path: str, name: str) -> bool:
        module = self.module(path)
        return name in module.names or name in module.functions or name in module.classes

    def _look_up_all(self, path: str, names: Iterable[str]) -> set[str]:
        return set().union(*(self.look_up(path, name) for name in names))

    def _run_by(self, path: str, calls: Iterable[str]) -> set[str]:
        named = self._look_up_all(path, calls)
        makers = (
            f"{node}.{name}" for node in named if node in self.classes for name in CONSTRUCTORS
        )
        return {node for node in (*named, *makers) if node in self.functions}

    def _inputs(self, nodes: set[str]) -> set[str]:
        """With all that makes their values, while modules are imported."""
        found, pending = set(nodes), list(nodes)
        while pending:
            node = pending.pop()
            for path, text in [(split(node)[0], self.summary(node)), *self._patches.get(node, ())]:
                named = self._look_up_all(path, text.reads)
                inner = {n for n in named if n.startswith(f"{node}.") and n in self.classes}
                more = {n for n in named if "::=" in n} | inner | self._run_by(path, text.calls)
                pending += more - found
                found |= more
        return found

    def _of_class(self, class_: str) -> frozenset[str]:
        if class_ not in self._dependencies:
            line = self.ancestors(class_)
            hooks = {f"{known}.__init_subclass__" for known in line[1:]}
            rebound = {f"{path}::={name}" for path, name in map(split, line)}
            nodes = self._inputs({*line, *hooks, *rebound}) | {f"{c}.{METHODS}" for c in line}
            self._dependencies[class_] = frozenset(nodes)
        return self._dependencies[class_]

    def summary(self, node: str) -> Summary:
        path, name = split(node)
        module = self.module(path)
        found = module.functions.get(name) or module.classes.get(name)
        return found or module.names.get(name[1:] if name.startswith("=") else "") or Summary()

    @cached_property
    def _patches(self) -> dict[str, list[tuple[str, Summary]]]:
        found = defaultdict(list)
        for path in self.files:
            for effect in self.module(path).effects:
                if not effect.harmless:
                    for node in self.altered_by(path, effect) or [f"{path}::{MODULE}"]:
                        found[node].append((path, effect.summary))
        return found

    def patch_digests(self, node: str) -> list[str]:
        """Of the statements that alter it."""
        return sorted(text.digest for _, text in self._patches.get(node, ()))

    def _digest(self, node: str) -> str:
        if node.endswith(METHODS):
            return " ".join(sorted(self.methods.get(owner_of(node), ())))
        text = "".join([self.summary(node).digest, *self.patch_digests(node)])
        return text and f"{node} {text}"
