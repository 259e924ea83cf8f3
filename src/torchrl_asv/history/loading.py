"""Sorts stored records into the lines of a repository's history."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from ..git.repository import Repository
from ..support.console import count, say
from .record import Record
from .timelines import OTHERS, RELEASES, History, Revision, Timeline, point_of


def load(
    records: Iterable[Record],
    benchmarks: Mapping[str, dict[str, Any]],
    repository: Repository,
    branch_names: Sequence[str],
) -> History:
    revisions = _revisions(repository)
    branches = {
        name: {known: place for place, known in enumerate(reversed(repository.hashes(name)))}
        for name in branch_names
    }
    history = History(benchmarks, [], revisions, branches)
    cases, unknown = history.cases, set()
    lines: dict[tuple[str, str, str, bool], Timeline] = {}
    for record in records:
        if not (revision := revisions.get(record.commit)):
            unknown.add(record.commit)
            continue
        names = [name for name, commits in branches.items() if record.commit in commits]
        if revision.tags:
            names.append(RELEASES)
        for branch in names or [OTHERS]:
            key = (record.machine, record.header["env_name"], branch, bool(record.about))
            line = lines[key] = lines.get(key) or _line(record, branch)
            line.tensordicts[revision] = record.about.get("tensordict")
            if record.about.get("selected"):
                line.selected.add(record.commit)
            for name, row, combination in record.cases():
                if name not in cases:
                    continue
                benchmark = benchmarks[cases[name].family]
                cell = row.cells[combination]
                recipes = ("", benchmark.get("recipes", {}).get(name))
                if row.version in (None, benchmark.get("version")) and cell.recipe in recipes:
                    line.series[name].append(point_of(revision, cell))
                else:
                    line.restarted.add(name)
    if unknown:
        say(
            f"Left out: the results of {count(len(unknown), 'commit')} that no branch or tag of"
            f" {repository.location} has, such as {min(unknown)[:8]}"
        )
    _put_on_one_scale(lines.values())
    for line in lines.values():
        for points in line.series.values():
            points.sort(key=lambda point: point.revision.order)
    _join_across_borders(lines.values())
    rank = [*branch_names, RELEASES, OTHERS]
    history.lines = sorted(
        lines.values(),
        key=lambda line: (rank.index(line.branch), not line.paired, -line.revisions[-1].order),
    )
    names_taken: set[str] = set()
    for line in history.lines:
        if line.name in names_taken:
            line.distinction = line.environment
        names_taken.add(line.name)
    return history


def _join_across_borders(lines: Collection[Timeline]) -> None:
    """Lines that differ only in the versions of their environments are one history."""
    histories = defaultdict(list)
    for line in lines:
        key = line.machine, line.branch, line.paired, *sorted(line.variables.items())
        histories[key].append(line)
    for kin in histories.values():
        kin.sort(key=lambda line: (line.revisions[-1].order, line.revisions[0].order))
        for place, line in enumerate(kin):
            line.earlier = kin[:place][::-1]
            line.later = sorted(kin[place + 1 :], key=lambda other: other.revisions[0].order)


def _put_on_one_scale(lines: Collection[Timeline]) -> None:
    """Hosts that share a name may each have recorded a time for one reference. The least holds."""
    series = defaultdict(list)
    for line in lines:
        for name, points in line.series.items():
            series[line.machine, line.environment, name].append(points)
    for branches in series.values():
        scales = {(point.reference, point.scale) for points in branches for point in points}
        least = dict(sorted(scales, reverse=True))
        if len(least) < len(scales):
            for points in branches:
                points[:] = [point.rescaled(least[point.reference]) for point in points]


def _revisions(repository: Repository) -> dict[str, Revision]:
    tags = defaultdict(list)
    for tag, known in repository.tags().items():
        tags[known].append(tag)
    options = ["--all", "--date-order", "--reverse", "--no-show-signature", "--format=%H %ct %s"]
    rows = (row.split(" ", 2) for row in repository.git("log", "-z", *options).split("\0") if row)
    return {
        known: Revision(known, order, int(timestamp), subject, tuple(tags.get(known, ())))
        for order, (known, timestamp, subject) in enumerate(rows)
    }


def _line(record: Record, branch: str) -> Timeline:
    header = record.header
    versions = {"python": header.get("python"), **header["requirements"]}
    return Timeline(
        record.machine,
        header["env_name"],
        branch,
        {name: str(version or "") for name, version in versions.items()},
        {name: str(value) for name, value in header.get("env_vars", {}).items()},
        paired=bool(record.about),
    )
