"""From `--over` and `--param` to cases that each have another variant as their baseline."""

import dataclasses
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..suite.cases import Case, unquoted
from ..suite.tasks import Reading, Task
from ..support.console import count
from ..support.errors import Error
from .sources import scripts

MOST_ROWS = 40
# A comma within brackets or quotes is part of a value.
VALUE = re.compile(r"""(?:^|,)((?:\([^)]*\)|\[[^]]*]|"[^"]*"|'[^']*'|[^,])*)""")
EXAMPLE = """Variants must be the values of one parameter of one benchmark. In a scratch file:

    class Work:
        params = [[False, True]]
        param_names = ["option"]

        def setup(self, option): ...
        def time_work(self, option): ...

Then give `--over option`. In a test, use `@pytest.mark.parametrize("option", [False, True])`.
For a script: -b "script:run.py --option={option}" --param option=A,B --over option"""


@dataclasses.dataclass(frozen=True)
class Grid:
    # The parameter whose values are compared, and the values that the user has named for any.
    over: str | None
    values: Mapping[str, Sequence[str]]

    @classmethod
    def parse(cls, over: str | None, options: Sequence[str]) -> "Grid":
        values: dict[str, list[str]] = {}
        for option in options:
            name, _, listed = option.partition("=")
            if not (name.strip() and listed.strip()):
                raise Error(f"--param {option!r} has no name or no values. Write NAME=A,B.")
            values.setdefault(name.strip(), []).extend(
                unquoted(value.strip()) for value in VALUE.findall(listed)
            )
        return cls(over and over.strip(), values)

    def of_script(self, pattern: str) -> list[dict[str, str]]:
        """Each combination of values for the script's placeholders."""
        names = scripts.placeholders(pattern)
        if unset := [name for name in names if name not in self.values]:
            raise Error(f"{{{unset[0]}}} has no values. Add --param {unset[0]}=A,B.")
        self._require_parameter(pattern.strip(), names)
        axes = [dict.fromkeys(self.values[name]) for name in names]
        variants = len(set(self.values[str(self.over)]))
        _limit(math.prod(map(len, axes)) // variants * (variants - 1))
        grid = [dict(zip(names, values, strict=True)) for values in itertools.product(*axes)]
        for values in grid:
            scripts.filled(pattern, values)  # so that a mistake shows before anything is built
        return grid

    def paired(self, cases: Sequence[Case]) -> tuple[list[Task], list[str]]:
        """What to measure, and a note on any combination that has nothing to compare."""
        for case in cases:
            self._require_parameter(case.family, list(case.parameters))
        wanted = {name: self._known_values(name, cases) for name in self.values}
        groups: dict[object, dict[str, Case]] = defaultdict(dict)
        orders: dict[str, dict[str, None]] = defaultdict(dict)
        for case in cases:
            others = case.parameters
            if all(value in wanted.get(name, [value]) for name, value in others.items()):
                value = others.pop(str(self.over))
                groups[case.family, *others.items()][value] = case
                orders[case.family][value] = None
        paired, lone = [], 0
        for group in groups.values():
            family = next(iter(group.values())).family
            first, *rest = wanted.get(str(self.over)) or orders[family]
            variants = [group[value] for value in dict.fromkeys(rest) if value in group]
            if first in group and variants:
                paired += [Task(each, None, Reading.COSTS, group[first]) for each in variants]
            else:
                lone += 1
        if not paired:
            raise Error(
                f"No combination has two values of `{self.over}` to compare. Name the whole"
                f" benchmark with -b, and two or more values with --param {self.over}=A,B."
            )
        _limit(len(paired))
        note = f"Left out, without a baseline or a variant: {count(lone, 'combination')}."
        return paired, [note] if lone else []

    def _require_parameter(self, benchmark: str, names: Sequence[str]) -> None:
        if self.over in names:
            return
        if self.over is None and names:
            raise Error(f"Name the parameter to compare with --over: {', '.join(names)}.")
        has = f"Its parameters are: {', '.join(names)}." if names else "It has no parameters."
        lacks = f"has no parameter `{self.over}`" if self.over else "has no variants"
        raise Error(f"{benchmark} {lacks}. {has}\n\n{EXAMPLE}")

    def _known_values(self, name: str, cases: Sequence[Case]) -> list[str]:
        """The values of `--param`, as the cases spell them."""
        known = dict.fromkeys(case.parameters[name] for case in cases if name in case.parameters)
        if not known:
            names = dict.fromkeys(name for case in cases for name in case.parameters)
            raise Error(f"--param names `{name}`, which is none of: {', '.join(names)}.")
        loosely = {_loose(value): value for value in known}
        found = [v if v in known else loosely.get(_loose(v)) for v in self.values[name]]
        if None in found:
            raise Error(
                f"`{name}` has no value {self.values[name][found.index(None)]!r} among the chosen"
                f" cases. Name some of {', '.join(known)}, or add it to the benchmark."
            )
        return [value for value in found if value is not None]


def _loose(value: str) -> str:
    return re.sub(r"[\s'\"_]", "", value).lower()


def _limit(rows: int) -> None:
    if rows > MOST_ROWS:
        raise Error(
            f"The grid has {rows} comparisons, and the limit is {MOST_ROWS}."
            " Narrow it with --param NAME=A,B, or with -b."
        )
