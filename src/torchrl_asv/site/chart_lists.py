"""asv's two lists, of benchmarks and of regressions, with what only our history knows."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from asv import util
from asv.config import Config
from asv.graph import Graph, GraphSet
from asv.plugins import regressions
from asv.plugins.git import Git

from ..history.analysis import Analysis
from ..history.regressions import State
from ..history.timelines import History, Timeline
from ..report.regression import address
from .names import chart_name, environment_label

SMALLEST_RATE = 1e-12

# A level as asv has it: its first revision, its end, its value twice, and its error.
Piece = tuple[int, int, float, float, float]


class Lists:
    def __init__(self, found: Analysis, lines: Sequence[tuple[Timeline, Mapping]]) -> None:
        """Each line comes with the parameters of its graphs."""
        self._history = found.history
        self._lines = {_summary(params): line for line, params in lines}
        # asv names a case by its chart, and by its column there.
        self._cases: dict[str, list[str]] = {}
        for name, case in found.history.cases.items():
            self._cases.setdefault(chart_name(case.family), []).append(name)
        self._last_shifts = {(id(s.line), s.case): s for s in found.shifts if s.current}
        self._states = {
            (id(each.shift.line), each.shift.case, each.shift.span[1].order): each.state
            for each in found.regressions
            if not each.shift.measure
        }

    def complete_summaries(self, folder: Path) -> None:
        for name, line in self._lines.items():
            if (path := folder / name).exists():
                rows = json.loads(path.read_bytes())
                util.write_json(path, [row | self._more(line, row) for row in rows], compact=True)

    def _more(self, line: Timeline, row: Mapping[str, Any]) -> dict[str, object]:
        """A case that fails now has no value. One without a change here may have one before."""
        case, value = self._cases[row["name"]][row["idx"] or 0], row["last_value"]
        if (points := line.series.get(case)) and points[-1].value is None:
            state = points[-1].state.replace("failed", "failing")
            return dict.fromkeys(("last_value", "prev_value", "change_rev")) | {"state": state}
        earlier = (self._last_shifts.get((id(other), case)) for other in line.earlier)
        if value is None or row["change_rev"] or not (shift := next(filter(None, earlier), None)):
            return {}
        old, new = shift.span
        places = self._history.branches[line.branch]
        rise = shift.after.value - shift.before.value
        return {
            "prev_value": value / shift.ratio if shift.ratio else value - rise,
            "change_rev": [
                old.order if places[new.hash] - places[old.hash] > 1 else None,
                new.order,
            ],
            "link": f"./{address(shift)}",
            "environment": environment_label(shift.line),
        }

    def regressions(
        self, conf: Config, repo: Git, benchmarks: Any, graphs: GraphSet, revisions: Any
    ) -> list[Any]:
        """asv's list without its feed, which would read every result again."""
        listed: list[Any] = []
        chosen = regressions._GraphDataFilter(conf, repo, revisions)
        params, ranges = graphs.get_params(), _Ranges(self._history)
        hashes = {order: known for known, order in revisions.items()}
        for name, graph in graphs:
            if "summary" in graph.params:
                continue
            benchmark, line = benchmarks[Path(name).name], self._lines[_summary(graph.params)]
            # asv takes every rise for a regression, so it gets the reciprocal of a rate.
            power = -1 if benchmark["higher_is_better"] else 1
            for column, label, steps, threshold in chosen.get_graph_data(graph, benchmark):
                found: list[Any] = []
                data = column, label, [_as_cost(step, power) for step in steps], threshold
                regressions.Regressions._process_regression(
                    found, hashes, ranges, params, data, graph
                )
                case = self._cases[benchmark["name"]][column or 0]
                for *place, last, best, jumps in found:
                    jumps = [
                        (start, end, old**power, new**power, *self._settled(line, case, end))
                        for start, end, old, new in jumps
                    ]
                    listed.append([*place, last**power, best**power, jumps])
        return listed

    def _settled(self, line: Timeline, case: str, order: int) -> list[State]:
        """The state of the step that ends there, unless it is open."""
        state = self._states.get((id(line), case, order), State.OPEN)
        return [] if state == State.OPEN else [state]


class _Ranges:
    """Counts a step's commits for asv, which would fork this large process for git at each step."""

    def __init__(self, history: History) -> None:
        self._branches = history.branches.values()

    def get_range_spec(self, old: str, new: str) -> range:
        return next(range(b[old], b[new]) for b in self._branches if old in b and new in b)

    def get_hashes_from_range(self, places: range) -> range:
        return places


def _summary(params: Mapping) -> str:
    return f"{Graph.get_file_path(params, 'summary')}.json"


def _as_cost(step: Piece, power: int) -> Piece:
    start, end, value, _, error = step
    cost = value if power == 1 else 1 / max(value, SMALLEST_RATE)
    return start, end, cost, cost, error
