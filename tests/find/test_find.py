"""`asv find` on the stand-in. tests/search/ has the many shapes of a line of commits."""

import re
import shlex
import signal

import pytest
from fakes import eventually

SUITE = """
import torchrl
def setup():
    if torchrl.VALUE == "s": raise NotImplementedError("API absent: Thing")
def track_value(): return torchrl.value()
"""


@pytest.fixture
def line(project, checkout):
    """Commits c1 to cN from their values: s skips, f fails and n does not build."""
    project.suite(basic=SUITE)

    def source(index, word):
        value = repr(word) if word.isalpha() else word
        return (
            "(" if word == "n" else f"VALUE = {value}  # c{index}\ndef value(): return {value} + 0"
        )

    return lambda text: (
        [None]
        + [
            checkout.commit({"torchrl/work.py": source(i + 1, w)})
            for i, w in enumerate(text.split())
        ]
    )


def find(project, c, *more, case="track_value", status=0):
    output = project.asv("find", *more, f"{c[1]}..{c[-1]}", case, status=status)
    assert "Traceback" not in output
    return output


def blamed(project):
    return [culprit["commits"] for culprit in project.report()["culprits"]]


@pytest.mark.parametrize(
    ("values", "culprit"),
    [
        ("1 5 5 5 5 5 5 5 5", 2),
        ("1 1 1 1 n 1 5 5 5", 7),
        ("1 1 1 1 s 1 1 5 5", 8),
        ("s s s 1 1 1 1 5 5", 8),
        ("1 5", 2),
    ],
)
def test_the_culprit_is_named_sized_and_explained(project, line, values, culprit):
    c = line(values)
    output = find(project, c)
    assert blamed(project) == [[c[culprit]]]
    (found,) = project.report()["culprits"]
    assert [found[key] for key in ("low", "ratio", "high")] == pytest.approx([5, 5, 5])
    for text in (
        c[culprit][:12],
        "Change torchrl/work.py by test",
        "5.00x slower",
    ):
        assert text in output
    assert re.search(r"value (adds .* time|is edited), at torchrl/", output)
    assert (project.path / ".asv/reports/latest.md").read_text().startswith("**Found 1 change")
    assert not list(project.path.glob(".asv/searches/*"))


@pytest.mark.parametrize("values", ["1 1 1 1 1 1 1 1 1", "1 1"])
def test_no_change_blames_nobody(project, line, values):
    assert "5% or more would have been seen" in find(project, line(values), status=1)
    assert blamed(project) == [] and project.report()["measurements"] > 0


def test_an_improvement_needs_invert(project, line):
    c = line("5 5 5 5 5 1 1 1 1")
    assert "add --invert" in find(project, c, status=1)
    find(project, c, "--invert")
    assert blamed(project) == [[c[6]]]


@pytest.mark.parametrize(("values", "text"), [("s s s", "API absent"), ("n 1 1", "does not build")])
def test_a_range_that_cannot_be_measured_is_no_answer(project, line, values, text):
    assert text in find(project, line(values), status=2)
    assert blamed(project) == []


def test_a_hidden_step_and_a_break_are_both_reported(project, line):
    c = line("1 n 5 f f")
    output = find(project, c)
    assert blamed(project) == [[c[2], c[3]], [c[4]]]
    assert "within 2 commits" in output and "Broken: the case fails: TypeError" in output


def test_tensordict_is_told_from_torchrl(project, checkout):
    project.suite(
        basic="import tensordict\ndef track_value(): return 1 + (tensordict.V == '2025.2.5')"
    )
    last = checkout.commit({"torchrl/work.py": "VALUE = 1  # later"}, date="2025-02-06")
    output = find(project, [None, checkout.first, last])
    assert blamed(project) == [[]]
    assert "nightly-2025.2.1 to nightly-2025.2.5; no TorchRL commit does" in output


def test_the_suggested_search_finds_a_slowdown_that_tensordict_hides(project, checkout):
    project.suite(
        basic="""
        import tensordict, torchrl
        def track_value(): return torchrl.VALUE / (1 + (tensordict.V == "2025.2.5"))
        """
    )
    last = checkout.commit({"torchrl/work.py": "VALUE = 2"}, date="2025-02-06")
    plain = find(project, [None, checkout.first, last], status=1)
    assert "set TORCHRL_ASV_TENSORDICT=nightly-2025.2.5" in plain
    output = project.asv("continuous", checkout.first, last, status=1)
    words = shlex.split(next(line for line in output.splitlines() if "asv find" in line))
    start = words.index("asv")
    project.asv(*words[start + 1 :], **dict(word.split("=", 1) for word in words[:start]))
    assert blamed(project) == [[last]]


def test_a_family_follows_its_largest_change_and_one_case_only_its_own(project, checkout):
    project.suite(
        basic="""
        import torchrl
        params = [0, 1]
        def track_it(index): return torchrl.VALUE[index]
        """
    )
    values = [(1, 1), (2, 1), (2, 1), (2, 9)]
    c = [None] + [
        checkout.commit({"torchrl/work.py": f"VALUE = {v} # {i}"}) for i, v in enumerate(values)
    ]
    project.asv("run", f"{c[3]}..{c[4]}")
    stored = {path: path.read_bytes() for path in project.path.glob(".asv/results/*/*.json")}
    assert "follows basic.track_it(1), which changed most" in find(project, c, case="track_it")
    assert blamed(project) == [[c[4]]]
    find(project, c, case="track_it(0)")
    assert blamed(project) == [[c[2]]]
    assert {
        path: path.read_bytes() for path in project.path.glob(".asv/results/*/*.json")
    } == stored


def test_memory_is_searched_and_docs_commits_cost_nothing(project, checkout):
    project.suite(basic="import torchrl\ndef peakmem_it(): b'x' * (10**8 * torchrl.VALUE)")
    for number in range(12):
        last = checkout.commit({"README.md": str(number)})
        if number == 6:
            culprit = checkout.commit({"torchrl/work.py": "VALUE = 3"})
    find(project, [None, checkout.first, last], case="peakmem_it")
    assert blamed(project) == [[culprit]]
    assert (project.report()["builds"], project.report()["measurements"]) == (2, 4)


def test_an_interrupted_search_resumes(project, line, tmp_path):
    c = line("1 1 5")
    log, proceed = tmp_path / "log", tmp_path / "proceed"
    project.suite(
        basic=f"""
        import os, time, torchrl
        def track_value():
            print(os.environ["ASV_COMMIT"], file=open({str(log)!r}, "a"), flush=True)
            while os.environ["ASV_COMMIT"] == {c[2]!r} and not os.path.exists({str(proceed)!r}):
                time.sleep(0.05)
            return torchrl.VALUE
        """
    )
    process = project.start("asv", "find", f"{c[1]}..{c[3]}", "track_value")
    eventually(lambda: log.exists() and c[2] in log.read_text())
    process.send_signal(signal.SIGINT)
    assert "same command resumes" in process.communicate()[0] and process.returncode == 2
    assert blamed(project) == []
    proceed.touch()
    output = find(project, c)
    assert "Resuming" in output and f"{c[1][:8]} to {c[3][:8]}, pair" not in output
    assert blamed(project) == [[c[3]]]


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        ("main..main", "holds no commit"),
        ("main..main~1", "the older one first"),
        ("nowhere..main", "has no revision 'nowhere'"),
        ("main..WORKTREE", "Commit your changes"),
    ],
)
def test_a_bad_range_is_refused(project, line, spec, text):
    line("1 5")
    assert text in project.refused("find", spec, "track_value")
