"""The search, on simulated lines of commits with seeded noise."""

import math
import random
from types import SimpleNamespace

import pytest
from simulate import case

from torchrl_asv.bisection.bisect import Search, Step
from torchrl_asv.bisection.blame import share_out
from torchrl_asv.bisection.evidence import Fault, Problem
from torchrl_asv.engine.outcomes import FailedError, KilledError, Outcome, SkippedError
from torchrl_asv.find.evidence import PairedEvidence
from torchrl_asv.stats.rule import Verdict
from torchrl_asv.stats.samples import Pair
from torchrl_asv.suite.tasks import Task
from torchrl_asv.support.errors import Error, MachineError

FAULTS = {"s": SkippedError, "f": FailedError, "k": KilledError}


class Commits:
    """An executor. A value is a number, or s (skips), f (fails), k (killed) or n (no build)."""

    def __init__(self, values, noise=0.0, seed=0, builds=None):
        self.values = values if isinstance(values, dict) else dict(enumerate(values))
        self.noise, self.random, self.builds = noise, random.Random(seed), builds
        self.named, self.measured = {}, []

    def build(self, point):
        if self.values[point] == "n":
            return Problem(Fault.BUILD, "no")
        name = str(self.builds[point] if self.builds else point)
        self.named[name] = self.values[point]
        return SimpleNamespace(name=name, commit=SimpleNamespace(label=name))

    jobs = 1

    def pairs(self, builds, plan, wanted):
        (cases,) = plan.values()
        self.measured.append(tuple(build.name for build in builds))
        old, new = values = [self.named[build.name] for build in builds]
        if old in FAULTS or new in FAULTS:
            yield Outcome(
                cases[0], None, [FAULTS[v]("why") if v in FAULTS else None for v in values]
            )
        else:
            yield Outcome(cases[0], Pair(old, new * math.exp(self.random.gauss(0, self.noise))))

    def evidence(self, wanted=Verdict.SLOWER):
        task = Task(case("it", "time" if self.noise else "track"))
        return PairedEvidence(self, self.build, task, wanted)


def search(commits, wanted=Verdict.SLOWER, likely=()):
    return Search(commits.evidence(wanted), len(commits.values) - 1, lambda _: likely).run()


def steps(result):
    return [(step.kind, *step.span) for step in result.steps]


def parse(text):
    return [word if word.isalpha() else float(word) for word in text.split()]


@pytest.mark.parametrize("noise", [0, 0.015])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("1 1 1 1 1 1 1 1 1", []),
        ("5 5 5 5 5 1 1 1 1", []),
        ("1 5 5 5 5 5 5 5 5", [("commit", 0, 1)]),
        ("1 1 1 1 n 1 5 5 5", [("commit", 5, 6)]),
        ("1 1 1 1 s 1 1 5 5", [("commit", 6, 7)]),
        ("s s s 1 1 1 1 5 5", [("commit", 6, 7)]),
        ("s 1 s s s 1 5 s 5", [("commit", 5, 6)]),
        ("1 5", [("commit", 0, 1)]),
        ("1 1", []),
        ("1 1 2 2 2 2 3 3 3", [("commit", 1, 2), ("commit", 5, 6)]),
        ("1 1 1 n f s 5 5 5", [("hidden", 2, 6)]),
        ("1 1 1 1 1 f f f f", [("broken", 4, 5)]),
        ("1 1 f 1 1 1 1 f f", [("broken", 6, 7)]),
        ("1 1 1 n f f n f f", [("broken", 2, 4)]),
        ("1 1 5 5 5 5 s s s", [("commit", 1, 2), ("broken", 5, 6)]),
        ("1 f", [("broken", 0, 1)]),
        ("0 0 0 0 0 2 2 2 2", [("commit", 4, 5)]),
        ("1 1 9 9 2 2 2 2 2", [("commit", 1, 2)]),
    ],
)
def test_known_lines(values, expected, noise):
    assert steps(search(Commits(parse(values), noise))) == expected


def test_an_improvement_is_found_on_request():
    assert steps(search(Commits(parse("5 5 5 5 5 1 1 1 1")), Verdict.FASTER)) == [("commit", 4, 5)]


def test_a_line_without_values_has_no_ends_and_is_given_up_quickly():
    commits = Commits(["s"] * 641)
    assert search(commits).ends is None
    assert len(commits.named) < 15


def test_a_slow_slide_is_one_range_and_no_commit():
    ((kind, low, high),) = steps(search(Commits([1.015**n for n in range(20)])))
    assert kind == "spread" and low <= 1 and high >= 18


@pytest.mark.parametrize("seed", range(60))
def test_a_step_among_noise_and_broken_commits_is_always_in_the_smallest_range(seed):
    generator = random.Random(seed)
    size = generator.choice([2, 9, 64, 200])
    place = generator.randint(1, size)
    values = [1.1 if index >= place else 1 for index in range(size + 1)]
    for index in range(1, size):
        if generator.random() < 0.15 * (seed % 3):
            values[index] = generator.choice("sfn")
    low = max(index for index, value in enumerate(values) if value == 1)
    high = values.index(1.1)
    found = steps(search(Commits(values, generator.choice([0.005, 0.01, 0.02]), seed)))
    assert found == [("commit" if high - low == 1 else "hidden", low, high)]


@pytest.mark.parametrize("noise", [0.01, 0.03, 0.08])
def test_noise_alone_blames_nobody(noise):
    assert not any(search(Commits([1] * 65, noise, seed)).steps for seed in range(30))


def test_heavy_noise_never_blames_an_innocent_commit():
    for seed in range(30):
        found = search(Commits([1] * 20 + [1.1] * 45, 0.05, seed)).steps
        assert all(step.span[0] < 20 <= step.span[1] for step in found)


def test_work_grows_with_the_logarithm():
    def cost(size):
        ranges = [
            Commits([1] * (size // 3) + [1.1] * (size - size // 3), 0.01, s) for s in range(10)
        ]
        for commits in ranges:
            search(commits)
        return sum(len(commits.measured) for commits in ranges), max(
            len(commits.named) for commits in ranges
        )

    assert cost(641)[0] < 1.6 * cost(65)[0]
    assert cost(641)[1] <= 12


def test_identical_builds_cost_no_measurement():
    commits = Commits([1] * 40 + [5] * 24, builds=["old"] * 40 + ["new"] * 24)
    assert steps(search(commits, likely={40})) == [("commit", 39, 40)]
    assert set(commits.measured) == {("old", "new")}


def test_a_case_that_stops_working_on_one_commit_ends_the_search():
    class Flaky(Commits):
        def pairs(self, builds, plan, wanted):
            self.named["0"] = "f" if len(self.measured) > 2 else 1
            return super().pairs(builds, plan, wanted)

    with pytest.raises(Error, match="runs every time"):
        search(Flaky([1, 1, 5]))


@pytest.mark.parametrize("values", ["1 1 k k", "1 k 5", "k 1 5"])
def test_a_signal_is_never_blamed_on_a_commit(values):
    with pytest.raises(MachineError):
        search(Commits(parse(values)))


@pytest.mark.parametrize(
    ("new_tensordict", "new_torchrl", "both", "expected"),
    [
        (2, 1, 2, ["tensordict"]),
        (1, 2, 2, ["torchrl"]),
        (2, 2, 4, ["tensordict", "torchrl"]),
        ("n", 1, 2, ["tensordict"]),
        ("n", "f", 2, ["unknown"]),
        ("f", 1, "f", ["tensordict"]),
        (1, "f", "f", ["torchrl"]),
        ("f", "f", "f", ["unknown"]),
    ],
)
def test_swapping_tensordicts(new_tensordict, new_torchrl, both, expected):
    commits = Commits({0: 1, 1: both, (0, 1): new_tensordict, (1, 0): new_torchrl})
    step = Step("broken" if both == "f" else "commit", (0, 1))
    blames = share_out(commits.evidence(), step)
    assert [blame.package for blame in blames] == expected
