"""asv's charts and the data behind them, made from our lines and our steps."""

import copy
import html
import itertools
import time
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from asv import util
from asv.config import Config
from asv.graph import Graph, GraphSet
from asv.plugins import regressions
from asv.plugins.git import Git
from asv.plugins.summarygrid import SummaryGrid
from asv.plugins.summarylist import SummaryList

from ..history.analysis import Analysis
from ..history.record import case_name
from ..history.regressions import CaseLevels
from ..history.steps import Level, present
from ..history.timelines import OTHERS, RELEASES, History, Timeline
from ..stats.direction import higher_is_better
from . import chart_pages
from .chart_lists import Lists, Piece
from .names import chart_name, graph_params, inert

PUBLISHERS = (SummaryGrid, SummaryList, regressions.Regressions)


def write(
    folder: Path, conf: Config, repository: Path, found: Analysis, machines: Mapping[str, object]
) -> Path:
    """Returns the page."""
    history, fits = found.history, found.fits
    page = chart_pages.copy_into(folder)
    lines = {index: line for index, line in enumerate(history.lines) if line.branch != OTHERS}
    keys = sorted({key for line in lines.values() for key in graph_params(line)})
    params = {index: dict.fromkeys(keys) | graph_params(line) for index, line in lines.items()}
    graphs, starts = GraphSet(), charted(history)
    for index, line in lines.items():
        for family in starts:
            benchmark = history.benchmarks[family]
            names = [case_name(family, key) for key in itertools.product(*benchmark["params"])]
            if any(name in line.series for name in names):
                graph = graphs.get_graph(chart_name(family), params[index])
                _fill(graph, line, names, fits[index], scalar=not benchmark["params"])
            else:  # the chart asks for it all the same
                path = folder / f"{Graph.get_file_path(params[index], chart_name(family))}.json"
                util.write_json(path, [], compact=True)
    graphs.save(str(folder))
    shown = {revision for line in lines.values() for revision in line.tensordicts}
    shown |= {revision for revision in history.revisions.values() if revision.tags}
    benchmarks = {
        chart_name(family): _benchmark(history.benchmarks[family]) | {"measured": inert(start)}
        for family, start in starts.items()
    }
    conf = copy.copy(conf)
    conf.html_dir = str(folder)
    revisions = {revision.hash: revision.order for revision in shown}
    repo = Git(str(repository), "")
    for publisher in (SummaryGrid, SummaryList):
        publisher.publish(conf, repo, benchmarks, graphs, revisions)
    lists = Lists(found, [(line, params[index]) for index, line in lines.items()])
    lists.complete_summaries(folder)
    listed = lists.regressions(conf, repo, benchmarks, graphs, revisions)
    util.write_json(folder / "regressions.json", {"regressions": listed}, compact=True)
    commit_url = conf.show_commit_url
    index_data = {
        "project": conf.project,
        "project_url": conf.project_url,
        "show_commit_url": f"{conf.project_url}/commit/" if commit_url == "#" else commit_url,
        "hash_length": conf.hash_length,
        "revision_to_hash": {revision.order: revision.hash for revision in shown},
        "revision_to_date": {revision.order: revision.timestamp * 1000 for revision in shown},
        "params": {key: list(dict.fromkeys(p[key] for p in params.values())) for key in keys},
        "graph_param_list": list(params.values()),
        "benchmarks": benchmarks,
        "machines": inert(
            {line.machine: machines.get(line.machine) or {} for line in lines.values()}
        ),
        "tags": inert({tag: revision.order for revision in shown for tag in revision.tags}),
        "pages": [[each.name, each.button_label, each.description] for each in PUBLISHERS],
    }
    util.write_json(folder / "index.json", index_data, compact=True)
    info = {"asv-version": version("asv"), "timestamp": int(time.time() * 1000)}
    util.write_json(folder / "info.json", info)
    return page


def charted(history: History) -> dict[str, dict[str, list[str]]]:
    """The benchmarks that have a value on a chart, each with the choice that shows one.

    The choice is empty where asv's own, the first branch and parameters, does.
    """
    lines = [line for line in history.lines if line.branch != OTHERS]
    found: dict[str, dict[str, list[str]]] = {}
    for line, (name, case) in itertools.product(lines, history.cases.items()):
        points = line.series.get(name, ())
        if case.family not in found and any(point.value is not None for point in points):
            benchmark = history.benchmarks[case.family]
            choice = {} if line.branch == lines[0].branch else {"branch": [line.branch]}
            if case.combination != tuple(values[0] for values in benchmark["params"]):
                values = zip(benchmark["param_names"], case.combination, strict=True)
                choice |= {f"p-{parameter}": [value] for parameter, value in values}
            found[case.family] = choice
    return dict(sorted(found.items()))


def _benchmark(benchmark: dict[str, Any]) -> dict[str, Any]:
    source = benchmark.get("pretty_source") or benchmark.get("code") or ""
    return inert(benchmark) | {
        "code": f"<pre>{html.escape(source)}</pre>",
        "higher_is_better": higher_is_better(benchmark),
        "name": chart_name(benchmark["name"]),
    }


def _fill(
    graph: Graph, line: Timeline, names: Sequence[str], fits: CaseLevels, *, scalar: bool
) -> None:
    values: dict[int, list[float | None]] = {}
    for column, name in enumerate(names):
        points = line.series.get(name, [])
        # A chart shows one scale: that of the series' present reference.
        reference = next((p.reference for p in reversed(points) if p.value is not None), "")
        for point in points:
            row = values.setdefault(point.revision.order, [None] * len(names))
            row[column] = point.value if point.reference == reference else None
    for order, row in values.items():
        graph.add_data_point(order, row[0] if scalar else row)
    graph.n_series = len(names)
    graph.scalar_series = scalar
    graph._steps = [_pieces(fits.get(name, []), line.branch == RELEASES) for name in names]


def _pieces(runs: list[list[Level]], only_last: bool) -> list[Piece]:
    """In asv's form, so that its list of regressions agrees with our list of changes."""
    pieces: list[Piece] = []
    for level in present(runs):
        first, last = level.points[0].revision, level.points[-1].revision
        pieces.append((first.order, last.order + 1, level.value, level.value, 0))
    return pieces[-1:] if only_last else pieces
