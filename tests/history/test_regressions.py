"""`torchrl-asv regressions`, trailers, and what `asv compare` and `show` say of stored results."""

import json
from xml.etree import ElementTree

import pytest
from stored import BENCHMARK, FAMILY, LIST, TENSOR, contents, record, save

from torchrl_asv.git.command import git
from torchrl_asv.git.remote import Remote
from torchrl_asv.history import sync


def history(project, checkout, values, messages=None):
    commits = []
    for number in range(len(values)):
        checkout.git("commit", "--allow-empty", "-m", (messages or {}).get(number, "Change"))
        commits.append(checkout.git("rev-parse", "HEAD"))
    save(project.path, *(record(c, v) for c, v in zip(commits, values, strict=True) if v))
    return commits


def listed(project, status):
    process = project.start("torchrl-asv", "regressions", "--json", apart=True)
    output, errors = process.communicate()
    assert process.returncode == status, errors
    return json.loads(output)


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
    rows = [line for line in project.asv("compare", old, new).splitlines() if FAMILY in line]
    assert [[cell.strip() for cell in row.split("|")[1:5:3]] for row in rows] == [
        ["+", "1.07"],
        ["", "1.02"],
    ]
    restarted = record(new, [0.98])
    restarted.rows[FAMILY].cells["'list'",]["note"]["reference"][0] = new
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
