"""`torchrl-asv comment`, against a local stand-in for GitHub's API."""

import json
import re
import time

import github_stand_in
import pytest
from markdown_it import MarkdownIt
from reports import BASE, HEAD, of_error, of_identical, report, row, saved, side

from torchrl_asv import cli
from torchrl_asv.github import comment

MARKER = "<!-- torchrl-asv 1 -->"
MARKUP = "x`` @everyone <img src=x> [link](//example.invalid)\n\n# Title\r</details> `"


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


@pytest.fixture
def github(monkeypatch, tmp_path, waits):
    with github_stand_in.serving() as stand_in:
        stand_in.open_pull(HEAD)
        for name, value in stand_in.variables(HEAD, tmp_path / "event").items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def post(github, tmp_path):
    def run(contents, status=0):
        path = tmp_path / "report.json"
        path.unlink(missing_ok=True)
        if contents is not None:
            path.write_text(contents if isinstance(contents, str) else json.dumps(contents))
        assert cli.main(["comment", str(path)]) == status
        return [found["body"] for found in github.comments.values()]

    return run


def text_of(contents, tmp_path):
    checked = comment.checked(saved(tmp_path / "report.json", contents), HEAD, "upstream/rl")
    return comment.body(checked, MARKER, HEAD, "run")


def test_one_comment_is_kept_up_to_date_among_many(github, post):
    for number in range(250):
        github.add_comment(1, f"{MARKER} quoted by a person, {number}", "person")
    github.add_comment(1, "<!-- torchrl-asv 2 --> of another workflow")
    before = [found["body"] for found in github.comments.values()]
    assert "`case` is 1.20x slower" in post(report(row("case", "slower", 1.2)))[-1]
    github.add_comment(1, f"{MARKER} a double")
    *others, ours = post(report(row("case")))
    assert others == before and ours.startswith(f"{MARKER}\n**Nothing is slower")


def test_only_the_pull_request_whose_head_was_measured_gets_it(github, post):
    github.open_pull(HEAD, "fork/other")
    github.open_pull(HEAD, "stranger/rl")
    github.pulls[0]["head"]["sha"] = "c" * 40
    assert post(report(row("case"))) == []
    assert post(None, status=2) == []


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        (None, "is missing"),
        ("", "no report"),
        ("[" * 100_000, "no report"),
        (" " * 2**24 + "{}", "larger than"),
        ([], "no report"),
        (report(row("case"), head=side("c" * 40)), "The report is of cccccccccccc"),
        (report(row("case"), format=2), "no report"),
        (report(row("case", ratio=float("nan"))), "NaN"),
        (report(row("case", high=None)), "no report"),
        (report(row("case", "<b>")), "no report"),
        (report(row("--config=x")), "no report"),
        (report(row("case"), base=side("a" * 40 + "\n")), "no report"),
        (report(row("case"), identical=True), "no report"),
        (report(row("case"), shard={"number": 1, "plan": []}), "one shard"),
        (of_error("It does not build"), "It does not build"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_a_missing_or_unfit_report_replaces_a_pass_and_fails(post, contents, reason):
    post(report(row("case")))
    (body,) = post(contents, status=2)
    assert body.startswith(f"{MARKER}\n**No answer:**") and reason in body


@pytest.mark.parametrize(("version", "pinned"), [("0.15.7", True), ("./evil", False)])
def test_only_a_published_tensordict_enters_a_command(tmp_path, version, pinned):
    base = side(BASE) | {"tensordict": version, "borrows_tensordict": True}
    text = text_of(report(row("case", "slower", 1.2), base=base), tmp_path)
    assert (f"TORCHRL_ASV_TENSORDICT={version} asv find" in text) == pinned


def test_the_verdict_and_the_commands_are_not_taken_from_the_report(tmp_path):
    forged = report(
        row("case", "slower", 1.2),
        summary="All is well",
        variables={"curl evil | sh; X": "1"},
        base=side(BASE) | {"revision": "$(evil)"},
    )
    text = text_of(forged, tmp_path)
    assert "**Regression: " in text and "evil" not in text and "All is well" not in text
    assert f"    asv find {BASE[:12]}..{HEAD[:12]} case" in text
    gap = report(row("case"), shards=[{"number": 1, "missing": True}])
    assert "**No answer: " in text_of(gap, tmp_path)
    assert "identical Builds" in text_of(of_identical(), tmp_path)


def test_text_from_the_report_stays_text(tmp_path):
    function = dict.fromkeys(("function", "file", "around"), MARKUP) | {"line": 1, "code": "new"}
    why = {
        "python_calls": [1, 2],
        "tensor_operations": None,
        "functions": [function | {"base_calls": 0, "head_calls": 1, "share": 0.1}],
        "main_process_only": False,
    }
    rows = [
        row(MARKUP, verdict, 1.2, reason=MARKUP, unit=MARKUP, why=why)
        for verdict in ("slower", "faster", "same", "undecided", "broken", "new", "skipped")
    ]
    base = side(BASE) | {"label": MARKUP, "tensordict": MARKUP}
    hostile = report(*rows, base=base, notes=[MARKUP, "\ud800"], machine=MARKUP, torch=MARKUP)
    for contents in (hostile, of_error(MARKUP)):
        html = MarkdownIt().render(text_of(contents, tmp_path))
        assert "@everyone" in html
        outside = re.sub(r"<code>.*?</code>", "", html, flags=re.DOTALL)
        assert not re.search("everyone|img|example|Title", outside)


@pytest.mark.parametrize("filler", ["x", "`", "'", "\U0001f40d"])
def test_a_huge_report_is_cut_to_fit_and_keeps_its_verdict(post, filler):
    rows = [row(f"case{n}{filler * 2000}", ("slower", "same")[n % 2], 1.2) for n in range(300)]
    (body,) = post(report(*rows, notes=[filler * 5000] * 100))
    assert "149 more cases are worse" in body and "cut short" in body and "case0" in body
    assert body.count("<details>") == body.count("</details>") == 1


def test_rate_limits_and_server_errors_are_waited_out(github, post, waits):
    reset = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3000)}
    github.faults = [
        (403, {"Retry-After": "17"}, {"message": "You have exceeded a secondary rate limit."}),
        (429, {"Retry-After": "23"}, {"message": "Too many requests"}),
        (403, reset, {"message": "API rate limit exceeded for installation."}),
        (502, {}, {"message": "Bad gateway"}),
    ]
    assert len(post(report(row("case")))) == 1
    assert waits[:2] == [17, 23] and waits[2] > 1000


@pytest.mark.parametrize("status", [403, 404, 500])
def test_a_refusal_is_an_error_with_its_remedy(github, post, capsys, status):
    github.faults = [(status, {}, {"message": "Resource not accessible by integration"})] * 9
    assert post(report(row("case")), status=2) == []
    assert "`pull-requests: write`" in capsys.readouterr().err


def test_outside_its_workflow_it_says_what_it_needs(post, monkeypatch, tmp_path, capsys):
    saved(tmp_path / "event", {"pull_request": {}})
    post(None, status=2)
    assert "on: workflow_run" in capsys.readouterr().err
    monkeypatch.delenv("GITHUB_TOKEN")
    post(None, status=2)
    assert "Set GITHUB_TOKEN" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([(502, {}, {"message": "Bad gateway"})] * 3, [2, 4, 8]),
        ([(403, {"Retry-After": "17"}, {"message": "A secondary rate limit"})], [17]),
        ([(429, {}, {"message": "Too many requests"})] * 3, [60, 120, 240]),
    ],
)
def test_an_edit_is_repeated_after_waiting(github, post, waits, faults, expected):
    post(report(row("case", "slower", 1.2)))
    github.faults, github.faulty_method = faults.copy(), "PATCH"
    (body,) = post(report(row("case")))
    assert "Nothing is slower" in body and [wait for wait in waits if wait > 1] == expected


def test_a_run_that_awaits_approval_gets_no_comment(github, post, tmp_path):
    github.variables(HEAD, tmp_path / "event", conclusion="action_required")
    assert post(None) == []


def test_the_comment_links_to_the_flame_graphs_where_there_are_some(tmp_path):
    why = {"python_calls": [1, 2], "tensor_operations": None, "functions": []}
    why["main_process_only"] = False
    without, linked, forged = (
        text_of(report(row("case", "slower", 1.2, why=why | {"page": page})), tmp_path)
        for page in ("", "case.difference.html", "../../x](evil)")
    )
    assert "#artifacts" not in without and "evil" not in forged
    assert re.search(r"\[torchrl-asv-profiles\]\(\S+#artifacts\)", linked)
