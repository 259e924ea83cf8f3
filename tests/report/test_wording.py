"""What headlines and the Markdown say."""

from pathlib import Path

import pytest
import reports
from markdown_it import MarkdownIt
from reports import row

from torchrl_asv.report import comparison, render, wording
from torchrl_asv.report.portable import portable
from torchrl_asv.support.console import say

UNAFFECTED = {"unaffected": True, "pairs": 0}


def markdown(*rows, **changes):
    report = portable(reports.typed(reports.report(*rows, **changes)))
    return render.markdown(report, comparison.sections(report))


def conclusion(*rows, **changes):
    return reports.conclusion(reports.report(*rows) | changes)


@pytest.mark.parametrize(
    ("name", "unit", "words"),
    [
        ("m.track_peak(1)", "bytes", "needs 2.00x more memory"),
        ("m.track_graph_breaks", "count", "has 2.00x more graph breaks"),
    ],
)
def test_only_a_time_is_slower(name, unit, words):
    text = markdown(row(name, "slower", 2, unit=unit))
    assert text.startswith(f"**Regression: `{name}` {words}.**") and "lower" not in text


def test_unaffected_cases_do_not_dilute_the_unknown_ones():
    rest = [row(f"c{n}", "skipped", **UNAFFECTED) for n in range(50)]
    found = conclusion(row("a", runs=["f"]), row("b", "undecided"), *rest, changed=["f"])
    assert found["exit_status"] == 2 and "of 2 cases" in found["summary"]


def test_a_case_that_skips_has_run_nothing():
    found = conclusion(row("a", "skipped", pairs=0, runs=["f"]), changed=["f"])
    assert found["summary"].startswith("No case runs the changed code")
    assert conclusion(row("a", "failed", pairs=0, runs=["f"]), changed=["f"])["exit_status"] == 2


def test_the_retry_names_every_undecided_case():
    assert "-b a -b b -b c\n" in markdown(*(row(name, "undecided") for name in "abc"))


def test_the_markdown_has_one_table_and_no_local_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        row("a('x|y')", "slower", 2),
        row("b"),
        row("c", "failed", pairs=0, base=None, reason="No file '/home/me/rl/a.py'"),
    ]
    variables = {"TORCHRL_REPO": "/home/me/rl", "TORCHRL_ASV_TENSORDICT": "/home/me/tensordict"}
    text = markdown(*rows, repository="/home/me/rl", variables=variables, config="/home/me/c.json")
    html = MarkdownIt().enable("table").render(text)
    assert (html.count("<table>"), html.count("<tr>")) == (1, 3) and "<code>a('x|y')</code>" in html
    assert "/home" not in text and "…/a.py" in text and text.count("2.00x slower") == 2
    assert 'TORCHRL_ASV_TENSORDICT="${TORCHRL_ASV_TENSORDICT:?}" asv find' in text
    beside = {"TORCHRL_ASV_TENSORDICT": str(Path.cwd().with_name("td"))}
    assert "TORCHRL_ASV_TENSORDICT=../td asv find" in markdown(*rows, variables=beside)


@pytest.mark.parametrize(
    ("value", "unit", "shown"),
    [
        (1.0039173575644036, "ratio", "1.004"),
        (123456.789, "calls", "123456.8"),
        (123456, "calls", "123456"),
        (0.00123456, "seconds", "1.23ms"),
        (float("nan"), "ratio", "n/a"),
    ],
)
def test_a_value_has_few_digits_and_a_count_all(value, unit, shown):
    assert wording.amount(value, unit) == shown


def test_each_edit_needs_an_answer_of_its_own():
    others = [row(f"c{n}", because=["f"], runs=["f"]) for n in range(9)]
    wide = {"low": 1.04, "high": 1.88}
    lone = row("lone", "undecided", 1.4, because=["g"], runs=["g"], **wide)
    found = conclusion(*others, lone, changed=["f", "g"])
    assert found["exit_status"] == 2 and "of 1 changed function are too close" in found["summary"]
    assert "its cases are too close to call (1)\n\n- `g`" in markdown(
        *others, lone, changed=["f", "g"]
    )
    shared = lone | {"because": ["f"], "runs": ["f"]}
    assert conclusion(*others, shared, changed=["f"])["exit_status"] == 0


@pytest.mark.parametrize(("ratio", "status"), [(0.7, 2), (1.4, 0)])
def test_an_undecided_rate_alarms_when_it_falls(ratio, status):
    rate = row("rate", "undecided", ratio, unit="fps", higher_is_better=True)
    assert conclusion(rate, *(row(f"c{n}") for n in range(20)))["exit_status"] == status


def test_terminal_codes_in_users_text_are_escaped(capsys):
    say("Subject \x1b[2J\x9b\r\x07\n\tnext")
    assert capsys.readouterr().out == "· Subject \\u001b[2J\\u009b\\u000d\\u0007\n\tnext\n"
