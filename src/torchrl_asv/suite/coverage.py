"""Which of TorchRL's public classes the cases run, and why not the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..changes.source import Source, owner_of, split

# In the suite's folder: reasons, each with patterns of dotted names.
REASONS = "uncovered.json"
NOT_YET, ABSTRACT, NO_METHODS = "Not yet", "Abstract", "No hot path: it defines no method"


@dataclass(frozen=True)
class Covered:
    # Dotted, by the module that defines it.
    name: str
    cases: list[str]
    left_out: str | None


def classes(
    source: Source, runs: Mapping[str, frozenset[str]], reasons: Mapping[str, Sequence[str]]
) -> Iterator[Covered]:
    """`runs` has each case's functions. A case counts for a class if it runs one of its methods."""
    users = defaultdict(list)
    for case, functions in runs.items():
        for owner in set(map(owner_of, functions)):
            users[owner].append(case)
    for class_ in source.classes:
        path, name = split(class_)
        if path.startswith("torchrl/") and not name.startswith("_") and "." not in name:
            module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            dotted, cases = f"{module}.{name}", users[class_]
            yield Covered(
                dotted, cases, None if cases else _reason(source, class_, dotted, reasons)
            )


def _reason(source: Source, class_: str, dotted: str, reasons: Mapping[str, Sequence[str]]) -> str:
    for reason, patterns in reasons.items():
        if any(fnmatchcase(dotted, pattern) for pattern in patterns):
            return reason
    if not (methods := source.methods.get(class_)):
        return NO_METHODS
    read = {name for method in methods for name in source.functions[method].reads}
    return ABSTRACT if any(name.endswith("abstractmethod") for name in read) else NOT_YET
