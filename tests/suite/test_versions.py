"""A series restarts when its work changes, and only then."""

import shutil
import subprocess

import pytest
from fakes import BIN, ROOT

from torchrl_asv.suite.discovery import discover


def versions(folder):
    suite = discover(folder)
    assert not any(case.error for case in suite.cases)
    return {
        case.name if case.recipe else case.family.split(".")[-2]: case.version
        for case in suite.cases
    }


@pytest.fixture(scope="module")
def before():
    return versions(ROOT / "benchmarks")


@pytest.fixture
def copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "benchmarks", tmp_path / "benchmarks", ignore=ignore)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "restarted"),
    [
        (
            "support/simulators.py",
            "STEPS = 50",
            "STEPS = 51",
            {"Collector", "Rollout", "IntoBuffer", "Preempt"},
        ),
        ("support/simulators.py", "Pong-v5", "Breakout-v5", {"Collector", "IntoBuffer"}),
        (
            "support/networks.py",
            "mlp(HIDDEN, 1, 2",
            "mlp(HIDDEN, 1, 3",
            {"A2C", "PPO", "Reinforce", "IQL", "Backward", "Counts", "Cold"},
        ),
        (
            "support/batches.py",
            "bernoulli_(0.1)",
            "bernoulli_(0.2)",
            {"Estimator", "LoopedGAE", "VectorizedGAE", "Estimate"},
        ),
        ("losses.py", "num_random=10", "num_random=11", {"CQL", "Counts", "Cold"}),
        (
            "envs.py",
            "ParallelEnv, SerialEnv, step",
            "SerialEnv as ParallelEnv, SerialEnv, step",
            {"Rollout"},
        ),
        ("envs.py", "BATCHED_ENVS = 3", "BATCHED_ENVS = 3\ntorch.warm()", {"Rollout", "StepMdp"}),
        ("replay_buffers.py", "yield from buffer", "yield buffer.sample()", {"Iterate"}),
        (
            "envs.py",
            "        self.env.rollout(3)",
            "        # Warm.\n        self.env.rollout(3)",
            set(),
        ),
        ("losses.py", "with a target network", "with its target network", set()),
        ("values.py", "[1, 32]", "[1, 32, 64]", set()),
        ("support/networks.py", "inputs: int", "inputs: float", set()),
        ("support/networks.py", "def trunk(", "def unused(): pass\ndef trunk(", set()),
    ],
)
def test_an_edit_restarts_the_series_that_it_reaches(copy, before, file, old, new, restarted):
    edit(copy / file, old, new)
    assert {
        name for name, version in versions(copy).items() if version != before[name]
    } == restarted


@pytest.mark.parametrize(
    ("old", "new", "restarted"),
    [
        ('"Binary": lambda', '"New": lambda: data.Binary(2),\n"Binary": lambda', set()),
        ("[3, 4, 5], (LANES, 12)", "[3, 4, 6], (LANES, 13)", {"MultiOneHot"}),
        ('sized(8, "keys")', 'sized(9, "keys")', {"Composite", "StackedComposite"}),
    ],
)
def test_a_recipe_restarts_alone(copy, before, old, new, restarted):
    edit(copy / "extended/specs.py", old, new)
    after = versions(copy)
    assert {name.split("'")[1] for name in before if after[name] != before[name]} == restarted


def test_a_recipe_keeps_its_series_when_its_work_is_the_same(copy, before):
    edit(copy / "extended/specs.py", "[3, 4, 5], (LANES, 12)", "(3, 4, 5), (LANES, 12)")
    name = next(name for name, version in versions(copy).items() if version != before[name])
    new, old = (
        next(case.recipe for case in discover(folder).cases if case.name == name)
        for folder in (copy, ROOT / "benchmarks")
    )
    edit(copy / "support/versions.py", "SAME_WORK = {", f"SAME_WORK = {{{new!r}: {old!r},")
    assert versions(copy) == before


def test_process_wide_settings_reach_every_series(copy, before):
    edit(copy / "__init__.py", '["OMP_NUM_THREADS"] = "1"', '["OMP_NUM_THREADS"] = "2"')
    assert not set(versions(copy).values()) & set(before.values())


def test_a_reformat_keeps_every_series(copy, before):
    style = ["--line-length=50", "--config", "format.quote-style='single'", "--no-cache"]
    subprocess.run([BIN / "ruff", "format", "--isolated", *style, copy], check=True)
    assert (copy / "losses.py").read_text() != (ROOT / "benchmarks/losses.py").read_text()
    assert versions(copy) == before


def test_every_benchmark_has_a_derived_version(copy, before):
    """A literal version, or asv's own hash, would not move with the hash function."""
    edit(copy / "support/versions.py", "hashlib.sha256", "hashlib.sha512")
    unmoved = [name for name, version in versions(copy).items() if version == before[name]]
    assert not unmoved, "Give these classes `version = WorkVersion()`."
