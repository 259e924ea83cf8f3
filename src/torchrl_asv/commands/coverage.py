"""`torchrl-asv coverage`: the classes, or the recently edited functions, that the suite runs."""

import contextlib
import dataclasses
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from tabulate import tabulate

from ..changes.history import edited_functions
from ..changes.source import Source
from ..engine.launch import Launch
from ..git import revisions
from ..git.repository import Commit
from ..suite import coverage
from ..suite.coverage import NOT_YET, Covered
from ..suite.discovery import reasons_in
from ..support.console import escaped, say
from ..support.errors import NO_ANSWER, Error
from ..support.progress import Progress
from .affected import Survey

LISTED = 30


def show(launch: Launch, revision: str | None, range_spec: str | None, as_json: bool) -> int:
    if revision and range_spec:
        raise Error("--edits is judged at the end of its range. Leave out the revision.")
    project = launch.project
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout), project.exclusive():
        repository, survey = project.repository, Survey(launch)
        commits = revisions.search_range(repository, range_spec).commits if range_spec else []
        tip = commits[-1] if commits else repository.commit(revision or project.branches[0])
        with survey.footprints(launch.environment.builder.build(tip)) as known:
            known.renew(cases := project.runnable())
        for case, reason in known.failures.items():
            say(f"{case.name} could not be traced, and is not counted: {reason}")
        runs = {case.name: found.functions for case in cases if (found := known.current(case))}
        if commits:
            changed = sorted(edited_functions(_sources(survey, commits)))
            unreached = sorted(set(changed).difference(*runs.values()))
            facts: dict[str, object] = {"changed": changed, "unreached": unreached}
            text = _edits(changed, unreached)
        else:
            reasons = reasons_in(project.suite_folder / coverage.REASONS, "patterns")
            classes = list(coverage.classes(known.source, runs, reasons))
            facts, text = {"classes": list(map(dataclasses.asdict, classes))}, _classes(classes)
    facts["untraced"] = [case.name for case in known.failures]
    print(json.dumps({"format": 1, **facts}, indent=1) if as_json else escaped(f"\n{text}"))
    return 0 if runs else NO_ANSWER


def _sources(survey: Survey, commits: Sequence[Commit]) -> Iterator[Source]:
    with Progress() as progress:
        for done, commit in enumerate(commits):
            progress.show(f"Reading commit {done + 1} of {len(commits)}")
            yield survey.source(commit)


def _edits(changed: Sequence[str], unreached: Collection[str]) -> str:
    edited, missed = (
        Counter(name.partition("::")[0].split("/")[1] for name in names)
        for names in (changed, unreached)
    )
    rows = [(area, total, total - missed[area]) for area, total in sorted(edited.items())]
    rows.append(("All", len(changed), len(changed) - len(unreached)))
    shares = [(*row, f"{row[2] / max(row[1], 1):.0%}") for row in rows]
    files = Counter(name.partition("::")[0] for name in unreached).most_common(LISTED)
    tables = [tabulate(shares, ["Package", "Edited functions", "Run by a case", "Share"])]
    return "\n\n".join([*tables, tabulate(files, ["File", "Run by no case"])])


def _classes(classes: Sequence[Covered]) -> str:
    areas = defaultdict(list)
    for class_ in classes:
        areas[class_.name.split(".")[1]].append(class_.left_out)
    areas = defaultdict(list, sorted(areas.items())) | {"All": [c.left_out for c in classes]}
    rows = [
        (
            area,
            found.count(None),
            found.count(NOT_YET),
            len(found) - found.count(None) - found.count(NOT_YET),
        )
        for area, found in areas.items()
    ]
    reasons = Counter(c.left_out for c in classes if c.left_out not in (None, NOT_YET))
    return "\n\n".join(
        [
            tabulate(rows, ["Package", "Run by a case", NOT_YET, "Left out"]),
            tabulate(reasons.most_common(), ["Left out", "Classes"]),
            "\n  ".join([f"{NOT_YET}:", *(c.name for c in classes if c.left_out == NOT_YET)]),
        ]
    )
