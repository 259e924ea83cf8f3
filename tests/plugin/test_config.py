"""Each key of asv's config is followed or refused."""

import pytest
from asv.config import Config

from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.support.errors import Error

FOLLOWED = {
    *("project", "project_url", "repo", "branches", "plugins", "environment_type", "launch_method"),
    *("pythons", "matrix", "include", "exclude", "default_benchmark_timeout", "$schema"),
    *("benchmark_dir", "env_dir", "html_dir", "results_dir", "hash_length", "show_commit_url"),
    *("regressions_first_commits", "regressions_thresholds"),
}


def opened(**changes):
    return Project(Config.from_json(config.contents(".", "benchmarks") | changes))


def test_every_key_of_asvs_is_accounted_for():
    assert {*vars(Config()), *config.MORE_KEYS} - FOLLOWED == config.REFUSED.keys()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("build_command", ["make"]),
        ("build_command", []),
        ("install_command", "pip install ."),
        ("uninstall_command", ["true"]),
        ("install_timeout", 5),
        ("repo_subdir", "rl"),
        ("dvcs", "hg"),
        ("build_cache_size", 0),
        ("conda_channels", ["conda-forge"]),
        ("conda_environment_file", "environment.yml"),
        ("hash_length", "8"),
        ("default_benchmark_timeout", "60"),
    ],
)
def test_a_value_that_cannot_be_followed_is_refused(key, value):
    with pytest.raises(Error, match=f"`{key}` in asv.conf.json"):
        opened(**{key: value})


def test_values_that_ask_for_nothing_else_are_accepted():
    assert opened(dvcs="git", repo_subdir="", build_command=None, conda_channels=[]).conf.dvcs


def test_asvs_own_environments_follow_them(monkeypatch):
    monkeypatch.setenv("TORCHRL_ASV_STOCK", "1")
    assert opened(environment_type="virtualenv", build_command=["make"]).conf.build_command
    with pytest.raises(Error, match="`build_command`"):
        opened(build_command=["make"])
