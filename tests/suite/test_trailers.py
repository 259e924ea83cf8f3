"""Accepted-Slowdown, as people type it."""

from types import SimpleNamespace

import pytest

from torchrl_asv.suite import trailers
from torchrl_asv.suite.cases import Case, Suite

SUITE = Suite(None, tuple(Case(name, "", {"name": name}, 0, "") for name in ("dqn", "sac")))
VALUE = "dqn up to 10%: it checks"


def read(message):
    repository = SimpleNamespace(git=lambda *_: f"{'a' * 40} Subject\n\n{message}\n\0")
    found, faults = trailers.read(repository, "", SUITE)
    return [(*each.cases, each.percent, each.reason) for each in found], faults


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"{mark}Accepted-Slowdown: {VALUE}"
            for mark in ("> ", "1. ", "2) ", "+ ", "  * ", "- [x] ")
        ),
        f"**Accepted-Slowdown:** {VALUE}",
        f"**Accepted-Slowdown**: {VALUE}",
        f"**Accepted-Slowdown: {VALUE}**",
        f"`Accepted-Slowdown`: {VALUE}",
        f"`Accepted-Slowdown: {VALUE}`",
        f"_Accepted-Slowdown:_ {VALUE}",
        f"Accepted-Slowdown {VALUE}",
        f"Accepted\N{NON-BREAKING HYPHEN}Slowdown:\N{NO-BREAK SPACE}{VALUE}\r",
        "> Accepted-Slowdown: `dqn` up to 10%: it\n>   checks\n> More text",
        f"* Accepted-Slowdown: {VALUE}\n  * Another item",
    ],
)
def test_markup_around_a_trailer_does_not_matter(line):
    assert read(line) == ([("dqn", 10, "it checks")], [])


def test_indented_items_are_a_trailer_each():
    message = f"  * Accepted-Slowdown: {VALUE}\n  * Accepted-Slowdown: sac up to 5%: too"
    assert read(message) == ([("dqn", 10, "it checks"), ("sac", 5, "too")], [])


@pytest.mark.parametrize("line", [f"Note: Accepted-Slowdown: {VALUE}", "Accepted-Slowdown dqn"])
def test_what_is_not_accepted_is_named(line):
    found, (fault,) = read(line)
    assert found == [] and "is malformed" in fault
