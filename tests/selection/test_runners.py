"""`torchrl-asv list --runs`, on the shipped footprints."""

import json

import pytest
from fakes import ROOT

from torchrl_asv.cli import main
from torchrl_asv.selection import footprints
from torchrl_asv.selection.runners import cases_running

STEP_MDP, DQN = "torchrl/envs/utils.py::step_mdp", "torchrl/objectives/dqn.py::DQNLoss.forward"


@pytest.fixture(scope="module")
def known():
    return footprints.read(ROOT / "benchmarks" / footprints.SHIPPED)


@pytest.mark.parametrize(
    ("typed", "function"),
    [
        ("step_mdp", STEP_MDP),
        (" step_mdp() ", STEP_MDP),
        (STEP_MDP, STEP_MDP),
        ("torchrl.envs.utils.step_mdp", STEP_MDP),
        ("torchrl.envs.step_mdp", STEP_MDP),
        ("DQNLoss.forward", DQN),
        ("dqn.py::dqnloss.forw", DQN),
    ],
)
def test_a_function_goes_by_any_of_its_names(known, typed, function):
    found = cases_running(typed, known)
    assert found.cases[0].function == function and len(found.functions) <= 2
    shares = [case.share for case in found.cases]
    assert shares == sorted(shares, reverse=True) and shares[0] > 0.9


def test_the_command_needs_no_config_and_is_honest_about_a_miss(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["list", "--runs", "DQNLoss.__init__", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["format"] == 1 and found["cases"][-1]["set_up_only"]
    assert main(["list", "--runs", "step_mpd"]) == 2
    assert "Near matches: step_mdp" in capsys.readouterr().out
