"""The suite's cases as text, JSON and the Markdown of docs/catalogue.md."""

import itertools
import json
from collections import Counter

from ..suite.cases import Suite
from ..support.console import count
from ..support.processes import cause_in


def import_faults(suite: Suite) -> list[str]:
    causes = {case.module: cause_in(case.error) for case in suite.cases if case.error}
    return [
        f"{module} fails to import, so its cases are incomplete: {cause}"
        for module, cause in causes.items()
    ]


def as_text(suite: Suite) -> str:
    lines = []
    for _, group in itertools.groupby(suite.cases, lambda case: case.family):
        cases = list(group)
        lines += ["", f"# {cases[0].description}"]
        lines += [f"{c.name}  {c.set}  {' '.join(c.upstream_ids)}".rstrip() for c in cases]
    return "\n".join(lines).lstrip()


def as_json(suite: Suite) -> str:
    rows = [
        {
            "name": case.name,
            "set": case.set,
            "upstream_ids": case.upstream_ids,
            "description": case.description,
            "devices": case.devices,
            "multiprocess": case.multiprocess,
            "compiles": case.compiles,
            "version": case.version,
        }
        for case in suite.cases
    ]
    return json.dumps(rows, indent=2)


def as_markdown(suite: Suite) -> str:
    sets = ", ".join(f"{n} in `{name}`" for name, n in Counter(c.set for c in suite.cases).items())
    lines = [
        "# Catalogue",
        "",
        f"The suite has {count(len(suite.cases), 'case')}: {sets}. `make catalogue` writes this",
        "page from the suite. Names and upstream ids work as `-b`. A version marks one series.",
    ]
    for family, group in itertools.groupby(suite.cases, lambda case: case.family):
        cases = list(group)
        lines += ["", f"## `{family}`", "", cases[0].description, ""]
        lines += [f"Version `{cases[0].benchmark['version']}`.", ""]
        if cases[0].recipe and not cases[0].upstream_ids:
            axes = zip(*map(cases[0].benchmark.get, ("param_names", "params")), strict=True)
            lines += [f"- {name}: {', '.join(f'`{v}`' for v in values)}" for name, values in axes]
            continue
        lines += ["| Parameters | Set | Devices | Upstream ids |", "|---|---|---|---|"]
        for case in cases:
            parameters = case.name.removeprefix(family)
            where = case.set
            if case.compiles and case.set != "compiled":
                where += ", compiles"
            cells = [f"`{parameters}`" if parameters else "none", where, ", ".join(case.devices)]
            cells.append(", ".join(f"`{known}`" for known in case.upstream_ids))
            lines.append(f"| {' | '.join(cells)} |")
    if suite.left_out:
        lines += ["", "## Left out", "", "| Reason | Upstream ids |", "|---|---|"]
        for reason, ids in suite.left_out.items():
            lines.append(f"| {reason} | {', '.join(f'`{known}`' for known in ids)} |")
    return "\n".join(lines)
