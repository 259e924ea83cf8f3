"""Reports of comparisons that never ran."""

import json

import msgspec

from torchrl_asv.report import findings
from torchrl_asv.report.conclusion import concluded
from torchrl_asv.report.model import ComparisonReport

BASE, HEAD = "a" * 40, "b" * 40


def row(name, verdict="same", ratio=1.0, **changes):
    interval = {"ratio": ratio, "low": ratio - 0.01, "high": ratio + 0.01}
    values = {"unit": "seconds", "base": 1, "head": ratio, "pairs": 4, "seconds": 2}
    fixed = {"name": name, "upstream_ids": [], "verdict": verdict, "reason": "", "why": None}
    return fixed | interval | values | changes


def side(commit):
    return {"commit": commit, "label": commit[:8], "revision": commit[:12], "tensordict": "0.15.7"}


def typed(facts):
    findings.settle(report := msgspec.convert(facts, ComparisonReport))
    return concluded(report)


def conclusion(facts):
    """Empty for facts that are damaged on purpose."""
    try:
        report = typed(facts)
    except msgspec.ValidationError:
        return {}
    return {"summary": report.summary, "exit_status": report.exit_status}


def of_error(message):
    return {"format": 1, "error": message}


def of_identical():
    return {"format": 1, "identical": True, "base": side(BASE), "head": side(HEAD), "notes": []}


def report(*rows, **changes):
    facts = {
        "format": 1,
        "base": side(BASE),
        "head": side(HEAD),
        "machine": "box",
        "floor": 1.03,
        "margin": 1.05,
        "quick": False,
        "interrupted": False,
        "seconds": 10,
        "notes": [],
        "repository": "rl",
        "torch": "2.13.0",
        "device": "cpu",
        "variables": {},
        "cases": list(rows),
    }
    return facts | conclusion(facts) | changes


def saved(path, contents):
    path.write_text(json.dumps(contents))
    return path
