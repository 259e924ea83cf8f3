"""From edits and footprints to the cases worth tracing. docs/selection.md explains it."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from ..changes.change import EXTENSIONS, Edit
from ..changes.nearness import Nearness
from ..changes.source import MODULE, split
from ..suite.cases import OWN, Case
from ..support.console import count
from .footprints import Footprint, Footprints
from .selection import Selection
from .shards import expected

# For each edit, beside the quick core cases.
OTHER_CASES = 3
# A case is no use for an edit when another spends this many times its share there.
OUTWEIGHED = 10
# The percentage that a function counts for when it has less than 1, or is in a worker; in `setup`.
SLIGHT_SHARE, SETUP_SHARE = 0.5, 0.01
# For an edit that no old footprint holds: the nearest cases to trace at once, and in all.
NEAR_AT_ONCE, MOST_NEAR = 6, 24
# A case that takes longer to compare is chosen by its share alone, even if it is a core case.
SLOW_SECONDS = 15
# The most compiled cases that are traced for graph breaks.
MOST_TRACED = 4


class Selector:
    """It goes by the footprints as they are, and traces nothing."""

    def __init__(
        self,
        cases: Sequence[Case],
        base: Footprints,
        durations: Mapping[str, float],
        elsewhere: Collection[Case] = (),
    ) -> None:
        """`elsewhere` are the cases of other shards."""
        self._cases = cases
        self._elsewhere = elsewhere
        self._base = base
        self.seconds = expected(cases, durations)
        may_be_slow = (case for case in cases if case.name in durations or case.multiprocess)
        self.slow = {case for case in may_be_slow if self.seconds[case] > SLOW_SECONDS}
        self._near: dict[str, list[Case]] = {}

    def select(self, edits: Sequence[Edit]) -> Selection:
        selection = Selection([edit.name for edit in edits])
        selection.added = [edit.name for edit in edits if edit.new]
        if not edits:
            selection.chosen = selection.runs = {c: [] for c in self._cases if c.set == OWN}
            return selection
        reached = {edit.name: self._reached(edit) for edit in edits}
        chosen = self._chosen(
            [*(self._timeable(e, reached[e.name]) for e in edits), *self._own_groups(edits)]
        )
        selection.doubtful = self._doubtful(edits, reached, chosen)
        unsure = self._chosen_to_be_safe(edits, selection.notes)
        selection.unsure = set(unsure)
        for case in self._cases:
            possible = unsure.get(case, ())
            because = [e.name for e in edits if case in reached[e.name] or e.name in possible]
            taken = case in chosen or case in unsure or case.set == OWN
            if because or taken:
                (selection.chosen if taken else selection.left_out)[case] = because
        for case in selection.chosen:
            selection.shares[case] = max(shares.get(case, 0) for shares in reached.values())
            met = [edit for edit in edits if case in reached[edit.name] and not edit.new]
            selection.sets_up[case] = [edit.name for edit in met if self._in_setup(case, edit)]
            selection.runs[case] = [edit.name for edit in met if not self._in_setup(case, edit)]
        selection.traced = {c: selection.left_out[c] for c in self._to_trace(edits, selection)}
        return selection

    def may_meet(self, case: Case, edit: Edit) -> bool:
        """By its footprint, or by names that lead from there to the edit."""
        footprint = self._base.best(case)
        hit = footprint and edit.reaches & footprint.functions
        return bool(hit) or case in self._near.get(edit.name, ())

    def is_costly(self, case: Case) -> bool:
        return case.multiprocess or case in self.slow

    def is_staple(self, case: Case) -> bool:
        """Whether every edit that reaches it chooses it."""
        return case.set == "core" and not self.is_costly(case)

    def users_of(self, function: str) -> list[Case]:
        known = ((case, self._base.best(case)) for case in self._cases)
        return [case for case, found in known if found and function in found.functions]

    def _timeable(self, edit: Edit, reached: Mapping[Case, float]) -> Mapping[Case, float]:
        """No case that compiles is timed where another shard has one that does not."""
        others = (self._base.best(case) for case in self._elsewhere if not case.compiles)
        if any(found and edit.reaches & found.functions for found in others):
            return {case: share for case, share in reached.items() if not case.compiles}
        return reached

    def _in_setup(self, case: Case, edit: Edit) -> bool:
        """Whether the case meets the edit in `setup`, and not in its calls."""
        if not (footprint := self._base.best(case)):
            return False
        hit = edit.reaches & footprint.functions
        return bool(hit) and hit.isdisjoint(footprint.timed)

    def _to_trace(self, edits: Sequence[Edit], selection: Selection) -> list[Case]:
        """The few compiled cases whose calls together run the most edits, the smallest first.

        Those of the compiled set go before others, which may compile only a part of their call.
        """
        compiled = (case for case in selection.left_out if case.compiles and case.timed)
        timed = {case: found.timed for case in compiled if (found := self._base.best(case))}
        runs = {
            case: {edit.name for edit in edits if edit.reaches & timed[case]}
            for case in sorted(timed, key=lambda c: (c.set != "compiled", len(timed[c]), c.name))
        }
        taken: list[Case] = []
        while any(runs.values()) and len(taken) < MOST_TRACED:
            taken.append(best := max(runs, key=lambda case: len(runs[case])))
            runs = {case: names - runs[best] for case, names in runs.items()}
        return taken

    def _reached(self, edit: Edit) -> dict[Case, float]:
        """The affected cases, each with the share of its time that depends on the edit."""
        found, importers = {}, []
        modules = self._modules(edit) if edit.on_import else set()
        for case in self._cases:
            if footprint := self._base.best(case):
                if hit := edit.reaches & footprint.functions:
                    found[case] = _share(footprint, hit)
                elif _is_row_of(case, edit) or (
                    edit.unknown_reach and case.set == "core" and modules & footprint.functions
                ):
                    found[case] = SETUP_SHARE
                elif modules & footprint.timed and not case.compiles:
                    importers.append(case)
        if modules and all(case.multiprocess for case in importers):
            importers += self._users_of_file(split(edit.name)[0])
        importers.sort(key=lambda case: (case.multiprocess, self._cost(case)))
        return found | dict.fromkeys(importers[:1], math.inf)

    def _users_of_file(self, path: str) -> list[Case]:
        """The cases that run a function of the file. Their `import` or `setup` holds its import."""
        functions = {f"{path}::{name}" for name in self._base.source.module(path).functions}
        known = ((case, self._base.best(case)) for case in self._cases if not case.compiles)
        return [case for case, found in known if found and functions & found.functions]

    def _own_groups(self, edits: Sequence[Edit]) -> Iterator[dict[Case, float]]:
        """Groups that get cases of their own, whatever else depends on their edit more.

        They are the cases that will run a replaced function's replacement, and the rows that read
        a changed name.
        """
        known = {case: found for case in self._cases if (found := self._base.best(case))}
        for edit in edits:
            yield {case: SLIGHT_SHARE for case in known if _is_row_of(case, edit)}
            for old in sorted(edit.replaced, key=lambda old: (old.function, sorted(old.users))):
                yield {
                    case: _share(footprint, {old.function})
                    for case, footprint in known.items()
                    if old.function in footprint.functions
                    and not (old.users and old.users.isdisjoint(footprint.functions))
                    and edit.reaches & footprint.functions
                }

    def _modules(self, edit: Edit) -> set[str]:
        """The edit's module; or for a new module, the nearest package around it."""
        path = split(edit.name)[0]
        while path not in self._base.source.files and path.count("/"):
            folder = path.removesuffix("/__init__.py").rpartition("/")[0]
            path = folder and f"{folder}/__init__.py"
        return {f"{path}::{MODULE}"}

    def _chosen(self, reached: Iterable[Mapping[Case, float]]) -> set[Case]:
        chosen: set[Case] = set()
        for shares in reached:
            chosen |= {c for c, share in shares.items() if self.is_staple(c) or share == math.inf}
            eager = {c: share for c, share in shares.items() if not c.compiles and share < math.inf}
            if eager:
                chosen.update(self._most_dependent(eager, chosen))
            elif shares and chosen.isdisjoint(shares):
                chosen.add(min(shares, key=self._cost))
        return chosen

    def _most_dependent(self, shares: Mapping[Case, float], chosen: set[Case]) -> list[Case]:
        """The cases beside the staples that spend the largest share of their time in an edit.

        Of like shares, one that is measured anyway goes first. Cases on one path count once,
        and so do the costly cases of one benchmark.
        """

        def rank(case: Case) -> tuple[object, ...]:
            doublings = math.floor(math.log2(shares[case]))
            return case.erratic, -doublings, case not in chosen, self._cost(case)

        least = max(shares.values()) / OUTWEIGHED
        ranked = sorted(
            (c for c in shares if not self.is_staple(c) and shares[c] >= least), key=rank
        )
        firsts = {case.family: case for case in reversed(ranked)}.values()
        ranked = [case for case in ranked if case in firsts or not self.is_costly(case)]
        paths = {getattr(self._base.best(case), "timed", None): case for case in ranked[::-1]}
        return sorted(ranked, key=lambda case: case not in paths.values())[:OTHER_CASES]

    def _cost(self, case: Case) -> tuple[float, str]:
        return self.seconds[case], case.name

    def _doubtful(
        self, edits: Sequence[Edit], reached: Mapping[str, Mapping[Case, float]], chosen: set[Case]
    ) -> list[Case]:
        """Cases with an old footprint, which may have come to run an edit."""
        settled = self._base.is_settled
        if not (stale := [case for case in self._cases if not settled(case)]):
            return []
        wanted: set[Case] = set()
        for edit in edits:
            near = self._near_cases(edit, stale)
            wanted.update(self._scouts([c for c in near if c.set == "core"], reached[edit.name]))
            if all(case.compiles for case in reached[edit.name]):
                others = [case for case in near if case.set != "core"][:MOST_NEAR]
                wanted.update([case for case in others if not settled(case)][:NEAR_AT_ONCE])
        return sorted(
            wanted.intersection(stale) - chosen, key=lambda c: (c.set != "core", self._cost(c))
        )

    def _scouts(self, near: Sequence[Case], reached: Collection[Case]) -> list[Case]:
        """The nearest case of each benchmark; and all of one that is seen to meet the edit."""
        seen = {case.family for case in reached if self._base.is_settled(case)}
        nearest = {case.family: case for case in reversed(near)}
        return [case for case in near if case.family in seen or nearest[case.family] == case]

    def _near_cases(self, edit: Edit, stale: Sequence[Case]) -> list[Case]:
        """The cases whose old footprints may lead to the edit: nearest first, siblings apart."""
        if edit.name not in self._near:
            steps = self._nearness.to(
                edit.reaches | (self._modules(edit) if edit.unknown_reach else set())
            )
            ranks, seen = {}, dict[object, int]()
            for case in sorted(stale, key=self._cost):
                footprint = self._base.best(case)
                if footprint and (hits := [steps[f] for f in steps.keys() & footprint.functions]):
                    alike = case.family, len(footprint.functions)
                    seen[alike] = seen.get(alike, 0) + 1
                    ranks[case] = case.compiles, seen[alike], min(hits), -len(hits)
            self._near[edit.name] = sorted(ranks, key=ranks.__getitem__)
        return self._near[edit.name]

    @cached_property
    def _nearness(self) -> Nearness:
        footprints = filter(None, map(self._base.best, self._cases))
        return Nearness(self._base.source, set().union(*(f.functions for f in footprints)))

    def _chosen_to_be_safe(self, edits: Sequence[Edit], notes: list[str]) -> dict[Case, list[str]]:
        """The cases that run because it is not known that they need not."""
        found: dict[Case, list[str]] = {}
        core = [case for case in self._cases if case.set == "core"]
        for edit in (edit for edit in edits if edit.everywhere):
            for case in core:
                found.setdefault(case, []).append(edit.name)
        unknown = defaultdict(list)
        all_skip = all(getattr(self._base.best(case), "skipped", "") for case in self._cases)
        for case in (case for case in self._cases if case.set != OWN):
            if why := "every case skips on base" if all_skip else _unknown(case, self._base):
                found[case] = [edit.name for edit in edits]
                unknown[why].append(case.name)
        for why, (first, *others) in unknown.items():
            more = f" Likewise {count(len(others), 'more case')}." if others else ""
            notes.append(f"{first} counts as affected, since {why}.{more}")
        reasons = [
            e.unknown_reach for e in edits if e.unknown_reach and (e.everywhere or self._reached(e))
        ]
        notes += [f"The core cases run, since {reason}." for reason in reasons]
        return found


def _is_row_of(case: Case, edit: Edit) -> bool:
    """Whether one of the case's parameters is the key of a row that reads what the edit binds."""
    if not edit.rows:
        return False
    path = f"{case.module.replace('.', '/')}.py"
    return any((path, key) in edit.rows for key in case.combination)


def _share(footprint: Footprint, functions: set[str]) -> float:
    least = SLIGHT_SHARE if functions & footprint.timed else SETUP_SHARE
    return max(footprint.shares.get(function, least) for function in functions)


def _unknown(case: Case, base: Footprints) -> str:
    if not (footprint := base.best(case)):
        return f"it could not be traced: {base.failures.get(case, 'its module fails to import')}"
    ours = (name for name in footprint.functions if name.partition("/")[0] in EXTENSIONS)
    if footprint.skipped or any(not name.endswith(MODULE) for name in ours):
        return "its code is a text" if ".timeraw_" in f".{case.family}" else ""
    return "it runs no function of TorchRL or tensordict, so what it depends on is not known"
