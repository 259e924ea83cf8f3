"""The sentence that a comparison leads with, and what follows it."""

import msgspec
import pytest
import reports
from markdown_it import MarkdownIt
from reports import row

from torchrl_asv.report import comparison, render, versus
from torchrl_asv.report.document import Prose
from torchrl_asv.report.model import VersusReport

ADD = "torchrl/data/replay_buffers/replay_buffers.py::ReplayBuffer.add"
TEST = "pytest:test/test_rb.py::TestTransforms::test_init@ReplayBuffer.add"
DIFFERS = {"results": "differ", "results_reason": "advantage in the result has other values"}


def both_forms(*rows, **changes):
    report = reports.typed(reports.report(*rows, **changes))
    sections = comparison.sections(report)
    return report, render.terminal(report, sections), render.markdown(report, sections)


def in_test(verdict, ratio, is_within):
    work = {"calls": [4, 4], "python_calls": [117, 238], "tensor_operations": [0, 2]}
    facts = work | {"function": ADD, "allowed": 3e-5, "is_within": is_within}
    return row(TEST, verdict, ratio, base=4e-4, head=4e-4 * ratio, in_function=facts)


def why(*shares):
    known = {"file": "torchrl/data/replay_buffers/replay_buffers.py", "line": 694, "code": "edited"}
    functions = [
        known | {"function": f"Buffer.f{n}", "base_calls": 1, "head_calls": 2, "share": share}
        for n, share in enumerate(shares)
    ]
    counts = {"python_calls": [100, 200], "tensor_operations": None, "main_process_only": False}
    return counts | {"functions": functions, "page": f"{'x' * 80}.difference.html"}


def statements(*measured):
    place = {"function": ADD, "file": ADD.partition("::")[0]}
    return [place | {"first": n, "last": n, "measured": each} for n, each in enumerate(measured, 1)]


LARGE = {
    "size": {"usual": 40, "large": 4000, "what": "frames"},
    "measures": {"large": {"verdict": "slower", "ratio": 200, "base": 1, "head": 200}},
}


@pytest.mark.parametrize(
    ("rows", "status", "sentence"),
    [
        (
            [row("a(1)", "slower", 1.2, why=why(0.01, 0.15)), row("b", "slower", 1.1)],
            1,
            "Regression: `a(1)` is 1.20x slower, mostly in `Buffer.f1`; 1 more case is worse.",
        ),
        (
            [row("a", "slower", 1.2, why=why(0.01), because=[ADD])],
            1,
            "Regression: `a` is 1.20x slower, with 200 Python calls in place of 100, after the edit"
            " of `ReplayBuffer.add`.",
        ),
        (
            [row("a", **LARGE)],
            1,
            "Regression: `a` is the same at 40 frames, 200x slower at 4,000.",
        ),
        (
            [in_test("slower", 1.55, False)],
            1,
            "Regression: `ReplayBuffer.add` is 1.55x slower in the test `test_init`.",
        ),
        ([in_test("undecided", 1, True)], 0, "No large slowdown in 1 test with tiny inputs."),
        (
            [row("a"), in_test("slower", 1.07, True)],
            0,
            "Nothing is slower by 5% or more in 1 case, and no large slowdown in 1 test with tiny"
            " inputs; `ReplayBuffer.add` is 1.07x slower in the test `test_init`, too little to"
            " fail.",
        ),
        (
            [row("a", "faster", 1 / 84, **DIFFERS), row("b", "faster", 0.011)],
            0,
            "Check the results: `a` is 84x faster, but its results differ (advantage in the result"
            " has other values); nothing is slower by 5% or more in 2 cases.",
        ),
        ([row("a", **DIFFERS)], 0, "Nothing is slower by 5% or more in 1 case."),
    ],
)
def test_the_sentence(rows, status, sentence):
    report, terminal, markdown = both_forms(*rows)
    assert (report.exit_status, report.summary) == (status, sentence)
    assert terminal.startswith(sentence) and markdown.startswith(f"**{sentence}**")


def test_other_results_and_a_test_s_work_are_in_both_forms():
    _, *forms = both_forms(row("a", **DIFFERS), in_test("undecided", 1, True))
    for text in forms:
        assert text.count(DIFFERS["results_reason"]) == 1 and "ndecided" not in text
        assert "tiny inputs: 4 calls, 100μs to 100μs for a call" in text
        assert "Python calls 117 to 238; tensor operations 0 to 2" in text


def test_what_is_left_has_its_reason_and_remedy():
    untested = [{"function": ADD, "reason": "its tests need hydra-core", "package": "hydra-core"}]
    report, *forms = both_forms(
        row("a"), statements=statements(True, False), untested=untested, tests=[TEST]
    )
    assert report.summary.endswith("; this covers 1 of 2 changed statements.")
    for text in forms:
        assert ": its tests need hydra-core" in text and f" -b {TEST}\n" in text
        assert '  "matrix": {"req": {"hydra-core": []}}\n' in text


def test_a_case_that_counts_bytes_does_not_hide_that_only_setup_is_timed():
    rows = row("a", sets_up=[ADD]), row("b", unit="bytes", runs=[ADD])
    report, *_ = both_forms(*rows, changed=[ADD])
    assert report.set_up_only == [ADD] and "ran only in setup" in report.summary


def rows_on_screen(report):
    lines = render.wrapped(render.styled(report, comparison.sections(report), "The file."), 100)
    return sum(max(1, -(-len(line) // 100)) for line, _ in lines)


@pytest.mark.parametrize("notes", [0, 1, 4])
def test_whatever_is_beside_one_slowdown_is_folded_to_fit(notes):
    name = "extended.loss_catalogue.Loss.time_loss('DreamerV3ValueLoss with a target', 'forward')"
    memory = {"verdict": "slower", "finding": "worse", "unit": "bytes", "base": 1e6, "head": 9e7}
    costs = {"memory": memory | {"ratio": 90, "why": why(0.1, 0.1, 0.1)}}
    report, terminal, markdown = both_forms(
        row(name, "slower", 2, why=why(0.1, 0.1, 0.1), because=[ADD], measures=costs, **DIFFERS),
        *(row(f"quicker{n}.time_it", "faster", 0.5, why=why(-0.1)) for n in range(4)),
        *(row(f"close{n}.time_it", "undecided", pairs=8) for n in range(4)),
        *(row(f"other{n}.time_it", **DIFFERS) for n in range(4)),
        statements=statements(True, False),
        notes=[f"Note {n} is as long as a real one, which fills a line." * 2 for n in range(notes)],
    )
    assert rows_on_screen(report) <= 30
    assert f"2.00x slower: {name}" in terminal and "torchrl-asv explain" in terminal
    assert "faster (4)" in terminal and terminal.count("as long as") == 2 * notes
    assert (
        "more memory: extended" in terminal
        and "quicker3" in markdown
        and markdown.count("as long as") == 2 * notes
    )


def test_nothing_is_folded_beside_several_faults_or_none():
    close = [row(f"close{n}.time_it", "undecided", pairs=8) for n in range(20)]
    slower = [row(f"slower{n}.time_it", "slower", 2) for n in range(20)]
    for rows in (close, close + slower):
        assert "undecided: close19.time_it" in both_forms(*rows)[1]


def test_one_slowdown_fits_a_screen_and_the_file_links_to_no_local_one():
    name = "extended.buffers.Write.time_write('ReplayBuffer add with transforms')"
    slower = row(name, "slower", 2, why=why(0.1, 0.1, 0.1), because=[ADD], **DIFFERS)
    others = [row(f"{name}{n}") for n in range(9)]
    cleared = row("b", "skipped", pairs=0, cleared="it executes no changed statement")
    report, _, markdown = both_forms(
        slower, *others, cleared, statements=statements(True, False), notes=["A note."]
    )
    assert rows_on_screen(report) <= 30
    assert ".html" not in markdown and "Buffer.f2" in markdown


def test_a_retry_is_short_and_says_how_long_it_takes():
    costs = {"seconds": 20, "measures": {"import": {"verdict": "same", "base": 3, "head": 3}}}
    rows = [row(f"a.long.Name.time_{n}", "undecided", pairs=8, **costs) for n in range(40)]
    _, terminal, _ = both_forms(*rows)
    (command,) = (line for line in terminal.splitlines() if "rounds=64" in line)
    assert command.count(" -b ") == 7
    assert "give 7 of the 40 undecided cases more pairs (roughly 26 min)" in terminal
    unrun = [{"name": f"b.time_{n}", "verdict": "undecided"} for n in range(1000)]
    _, terminal, _ = both_forms(*rows, *unrun)
    assert "Next: repeat the run with more time, for the 1000 cases that it did not" in terminal
    assert terminal.count(" -b ") == 7


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("it skips (after 2 pairs).", "it skips (after 2 pairs)."),
        ("set `same` or A_B, at www.x.org.", "set <c>same</c> or <c>A_B</c>, at <c>www.x.org</c>."),
        ("see http://x.org _a_ `", "see <c>http://x.org</c> <c>_a_</c> <c>`</c>"),
        ("a.b('c', 1) counts", "<c>a.b('c', 1)</c> counts"),
        ("ask @all about #1", "<c>ask @all about #1</c>"),
    ],
)
def test_a_sentence_is_text_and_only_its_names_are_code(text, html):
    assert MarkdownIt().renderInline(render.marked([Prose(text)])).replace("code>", "c>") == html


def test_versus_says_when_a_gain_has_other_results():
    facts = reports.report() | {"commit": reports.side(reports.HEAD), "uncommitted": False}
    variant = {"benchmark": "a", "baseline": "a(0)", "baseline_value": "0", "finding": "better"}
    rows = [row("a(1)", "faster", 0.5, parameters={"k": "1"}, **variant, **DIFFERS)]
    report = msgspec.convert(facts | {"over": "k", "hash_seeds": [], "rows": rows}, VersusReport)
    assert versus.concluded(report).summary == (
        "`a(1)` is 2.00x faster than with `k=0`, but its results differ (advantage in the result"
        " has other values)."
    )
