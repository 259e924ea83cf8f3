"""`torchrl-asv regressions`, trailers, and what `asv compare` and `show` say of stored results."""

import json
from xml.etree import ElementTree

import pytest
from stored import BENCHMARK, FAMILY, LIST, TENSOR, cell, contents, record, save

from torchrl_asv.git.command import git
from torchrl_asv.git.remote import Remote
from torchrl_asv.history import regressions, steps, sync
from torchrl_asv.history.cells import Check, Reference
from torchrl_asv.history.timelines import History, Revision, Timeline, point_of
from torchrl_asv.report import regression
from torchrl_asv.stats.rule import Verdict


def history(project, checkout, values, messages=None):
    commits = []
    for number in range(len(values)):
        checkout.git("commit", "--allow-empty", "-m", (messages or {}).get(number, "Change"))
        commits.append(checkout.git("rev-parse", "HEAD"))
    save(project.path, *(record(c, v) for c, v in zip(commits, values, strict=True) if v))
    return commits


def listed(project, status):
    return project.json("regressions", status=status)


def marks(project, old, new):
    """The mark and the ratio of each row of `asv compare`."""
    rows = [line for line in project.asv("compare", old, new).splitlines() if FAMILY in line]
    return [[text.strip() for text in row.split("|")[1:5:3]] for row in rows]


def test_open_and_recovered_with_their_commits(project, checkout):
    values = [[1, 1]] * 3 + [[1, 2], None, [1.2, 2], [1.2, 1], [1.2, 1]]
    commits = history(project, checkout, values)
    rows = [
        (r["case"], r["ratio"], r["commits"], r["state"]) for r in listed(project, 1)["regressions"]
    ]
    assert rows == [(LIST, 1.2, commits[4:6], "open"), (TENSOR, 2, commits[3:4], "recovered")]
    output = project.run("torchrl-asv", "regressions", status=1)
    assert "1 open, 0 accepted, 1 recovered" in output and f"asv find {commits[3][:12]}.." in output
    project.asv("publish")
    titles = ElementTree.parse(project.path / ".asv/html/regressions.xml").iterfind(
        "{*}entry/{*}title"
    )
    assert [title.text.partition(":")[0] for title in titles] == [
        "2.000x, recovered",
        "1.200x, open",
    ]


@pytest.mark.parametrize(
    ("trailer", "state", "note"),
    [
        ("Accepted-Slowdown: Work.*list up to 25%: checks\n  the input", "accepted", ""),
        (
            f'accepted-slowdown: "{LIST}" up to 20.5 %: checks the input\r\n\r\n* More',
            "accepted",
            "",
        ),
        ("Accepted-Slowdown: Work up to 10%: checks the input", "open", ""),
        ("Accepted-Slowdown: Work up to 25%:", "open", "is malformed"),
        ("Accepted-Slowdown: Wrok up to 25%: checks", "open", "matches no case"),
    ],
)
def test_a_trailer_accepts_up_to_its_size(project, checkout, trailer, state, note):
    history(project, checkout, [[1], [1], [1.2], [1.2]], {2: f"Check\n\n{trailer}"})
    found = listed(project, int(state == "open"))
    (row,) = found["regressions"]
    assert row["state"] == state and note in "".join(found["notes"])
    assert note or row["acceptance"].endswith("checks the input")


@pytest.mark.parametrize(("percent", "status"), [(100, 0), (99, 1)])
def test_a_comparison_shows_what_was_accepted(project, checkout, percent, status):
    checkout.commit({"torchrl/work.py": "VALUE = 2"})
    trailers = f"Accepted-Slowdown: track_value up to {percent}%: for @all\nAccepted-Slowdown: x"
    checkout.git("commit", "--allow-empty", "-m", f"Explain\n\n{trailers}")
    output = project.asv("continuous", checkout.first, "HEAD", status=status)
    (case,) = project.report()["cases"]
    assert (case["verdict"], case["accepted"]) == ("slower", not status)
    assert "for @all" in output and "'x' is malformed" in output
    assert "for @all`" in (project.path / ".asv/reports/latest.md").read_text()


def test_the_configs_filters_are_honoured(project, checkout):
    commits = history(project, checkout, [[1, 1], [1, 1], [1.2, 1.5], [1.2, 1.5]])
    project.configure(checkout.path, regressions_thresholds={".*": 0.3})
    assert [row["case"] for row in listed(project, 1)["regressions"]] == [TENSOR]
    project.configure(checkout.path, regressions_first_commits={"area": commits[2]})
    assert listed(project, 0)["regressions"] == []
    project.configure(checkout.path, regressions_first_commits={"area": commits[1], ".*list": None})
    assert [row["case"] for row in listed(project, 1)["regressions"]] == [TENSOR]
    project.configure(checkout.path, regressions_thresholds={"(": 1})
    assert "regressions_thresholds" in project.run("torchrl-asv", "regressions", status=2)


def test_compare_marks_by_our_intervals_and_never_across_references(project, checkout):
    old, new = history(project, checkout, [[1, 1], [1.07, 1.02]])
    assert marks(project, old, new) == [
        ["+", "1.07"],
        ["", "1.02"],
    ]
    restarted = record(new, [0.98])
    restarted.rows[FAMILY].cells["'list'",].reference = Reference(new, "0.7.0", 1)
    save(project.path, restarted)
    output = project.asv("compare", old, new)
    assert "different references" in output and "0.98" not in output


def test_show_lists_only_what_was_measured(project, checkout):
    (commit,) = history(project, checkout, [[1]])
    output = project.asv("show", commit)
    assert LIST in output and "tensor" not in output and "failed" not in output


def test_find_notes_a_stored_step_that_was_undone(project, checkout):
    project.suite(area="class Work:\n params = ['list']\n def track_call(self, _): return 1")
    benchmark = BENCHMARK | {"name": "area.Work.track_call"}
    commits = [checkout.first, *(checkout.commit({"torchrl/work.py": f"V = {n}"}) for n in (1, 2))]
    records = [record(c, [v], benchmark=benchmark) for c, v in zip(commits, (1, 2, 1), strict=True)]
    save(project.path, *records, benchmark=benchmark)
    output = project.asv("find", f"{commits[0]}..main", "track_call", status=1)
    assert f"step of 2.000x at {commits[1][:8]}" in output


@pytest.mark.parametrize("current", ["1", "2"])
def test_of_two_versions_in_one_file_the_current_one_holds(tmp_path, current):
    git(tmp_path, "init", "--bare", "remote")
    remote, newer = Remote.named(str(tmp_path / "remote")), BENCHMARK | {"version": "2"}
    one = save(tmp_path / "one", record("a" * 40, [1, 1]))
    other = save(tmp_path / "other", record("a" * 40, [2], benchmark=newer), benchmark=newer)
    sync.push(one, remote)
    sync.push(other, remote, {FAMILY: current})
    assert list(contents(other).values()) == {"1": [1, 1], "2": [2]}[current]
    assert other.benchmarks()[FAMILY]["version"] == current


def rises(values, checks):
    """Each listed slowdown's ends, size and confirmation. `checks` has verdicts by span."""
    revisions = [Revision(str(n), n, 0, "", ()) for n in range(len(values))]
    cells = list(map(cell, values))
    for (since, until), verdict in checks.items():
        cells[until].add_check(Check(Verdict(verdict), None if since is None else str(since)))
    line = Timeline("box", "env", "main", {}, {}, paired=True)
    line.series[LIST] = list(map(point_of, revisions, cells))
    stored = History({FAMILY: BENCHMARK}, [line], {}, {"main": {}})
    fits = [{LIST: steps.levels(line.series[LIST], timed=True)}]
    return [
        (shift.span[0].order, shift.span[1].order, round(shift.ratio, 2), shift.confirmed)
        for shift in regressions.shifts(stored, fits, regressions.Filters({}, {}))
    ]


@pytest.mark.parametrize("since", [9, None], ids=["with its span", "of an earlier release"])
def test_a_check_refutes_its_own_step_and_not_the_drift_that_follows(since):
    assert rises([1] * 10 + [1.07] * 3, {}) == [(9, 10, 1.07, False)]
    assert rises([1] * 10 + [1.07] * 3, {(since, 10): "same"}) == []
    drifting = [1] * 10 + [1.02**n for n in range(1, 16)] + [1.35] * 5
    ((start, end, ratio, _),) = rises(drifting, {(since, 10): "same"})
    assert (start, ratio) == (9, 1.35) and end > 20


def test_refuted_steps_that_add_up_are_a_drift_until_that_is_refuted_too():
    values = [1.06**n for n in range(4) for _ in range(10)]
    checks = {(end - 1, end): "same" for end in (10, 20, 30)}
    assert rises(values, checks) == [(9, 30, 1.19, False)]
    assert rises(values, checks | {(9, 30): "slower"}) == [(9, 30, 1.19, True)]
    assert rises(values, checks | {(9, 30): "same"}) == []


def test_a_level_that_has_risen_past_the_checked_point_is_not_refuted():
    values = [1] * 30 + [1.05, 1.095, 1.095, 1.095]
    assert [ratio for *_, ratio, _ in rises(values, {(29, 30): "same"})] == [1.09]


def test_a_check_of_another_span_neither_refutes_nor_confirms():
    for verdict in ("same", "slower"):
        assert rises([1] * 10 + [1.2] * 3, {(5, 10): verdict}) == [(9, 10, 1.2, False)]


def test_two_hosts_that_each_recorded_the_reference_show_no_step(project, checkout):
    commits = history(project, checkout, [[1, 1]] * 3 + [None] * 3)
    later = [record(commit, [1.3, 2.6]) for commit in commits[3:]]
    for each in (c for one in later for c in one.rows[FAMILY].cells.values()):
        each.reference = Reference("0" * 40, "0.7.0", 1.3)
    save(project.path, *later)
    assert [(r["case"], r["ratio"]) for r in listed(project, 1)["regressions"]] == [(TENSOR, 2)]
    assert marks(project, commits[0], commits[-1]) == [["", "1.00"], ["+", "2.00"]]
    for each in (c for one in later for c in one.rows[FAMILY].cells.values()):
        each.reference = Reference("0" * 40, "0.8.0", 1.3)
    save(project.path, *later)
    assert listed(project, 0)["regressions"] == []


def test_results_that_cannot_tell_are_no_answer(project, checkout):
    checkout.git("switch", "-c", "elsewhere")
    history(project, checkout, [[1], [1]])
    assert "no stored result is of a commit on main" in listed(project, 2)["summary"]
    checkout.git("switch", "main")
    save(project.path, record(checkout.first, [1, 1]))
    save(project.path, record(checkout.commit({"a": ""}), [None, None]))
    assert "has a value at" in project.run("torchrl-asv", "regressions", status=2)


def test_a_rate_regresses_when_it_falls(project, checkout):
    rate = BENCHMARK | {"type": "track", "unit": "frames/s"}
    commits = [checkout.commit({"README.md": str(n)}) for n in range(6)]
    values = [[100, 100]] * 2 + [[10.5, 900]] * 2 + [[10.5, 90], [10.5, 900]]
    records = (record(*pair, benchmark=rate) for pair in zip(commits, values, strict=True))
    save(project.path, *records, benchmark=rate)
    rows = [(r["case"], r["ratio"], r["state"]) for r in listed(project, 1)["regressions"]]
    assert rows == [(LIST, 0.105, "open"), (TENSOR, 0.1, "recovered")]
    assert marks(project, commits[0], commits[-1]) == [["+", "0.10"], ["-", "9.00"]]
    project.asv("publish")
    theirs = json.loads((project.path / ".asv/html/regressions.json").read_text())["regressions"]
    assert [(row[0], *row[4:6]) for row in theirs] == [(LIST, pytest.approx(10.5), 100)]


def test_compare_shows_a_case_that_one_side_lacks_as_one_sided(project, checkout):
    old, new = history(project, checkout, [[1], [1, 2]])
    assert marks(project, old, new) == [["", "1.00"], ["x", "n/a"]]
    assert f"{TENSOR}: measured only before" in project.asv("compare", new, old)


@pytest.mark.parametrize(
    ("unit", "words"),
    [("bytes", "0 to 4M"), ("count", "0 to 4000000"), ("[a](b)", "0.0 to 4000000.0")],
)
def test_a_rise_from_zero_is_given_in_its_unit(unit, words):
    before, after = (steps.Level((), value) for value in (0.0, 4e6))
    shift = regressions.Shift("case", None, before, after, (), current=True, unit=unit)
    assert regression.size(regressions.Regression(shift, (), None, None)) == words
