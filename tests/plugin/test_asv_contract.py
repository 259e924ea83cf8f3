"""What the plugin assumes of asv. On a failure, read the plugin again before moving the pin."""

import inspect
from importlib.metadata import version
from pathlib import Path

import asv
import pytest
from asv.commands import Command, make_argparser
from asv.environment import Environment
from asv.graph import Graph
from asv.machine import Machine
from asv.plugins.git import Git

from torchrl_asv.builds.runtime import pins
from torchrl_asv.plugin.environment import TorchRLEnvironment, TorchRLRepo
from torchrl_asv.plugin.flags import factor_given
from torchrl_asv.site import chart_pages, feed, libraries


def parameters(function):
    return list(inspect.signature(function).parameters)


def test_the_driver_and_the_worker_have_the_versions_that_were_read():
    assert version("asv") == "0.6.6"
    assert version("asv_runner") == pins()["asv-runner"] == "0.3.2"


@pytest.mark.parametrize(
    ("ours", "theirs", "methods"),
    [
        (TorchRLRepo, Git, ["__init__", "get_hash_from_name", "get_hashes_from_range"]),
        (
            TorchRLEnvironment,
            Environment,
            ["__init__", "create", "install_project", "_get_installed_commit_hash"],
        ),
    ],
)
def test_our_overrides_fit(ours, theirs, methods):
    for method in methods:
        assert parameters(vars(ours)[method]) == parameters(getattr(theirs, method))


def test_the_functions_that_we_replace():
    assert {"machine_name", "_path"} <= set(parameters(Machine.load))


def test_plugins_load_before_a_command_is_looked_up():
    source = inspect.getsource(Command)
    assert source.index("import_plugin") < source.index("cls.run_from_conf_args")


@pytest.mark.parametrize(("words", "given"), [([], False), (["--fac", "1.1"], True)])
def test_a_typed_factor_is_told_from_the_default(words, given):
    assert factor_given(make_argparser()[0].parse_args(["continuous", "HEAD", *words])) == given


def test_what_the_site_assumes_of_asv_s_page_and_graphs():
    page = Path(asv.__file__).with_name("www").joinpath("index.html").read_text()
    assert {name for _, name in libraries.REMOTE_FILE.findall(page)} == libraries.FILES.keys()
    assert f'href="{feed.FILE}"' in page
    graph = Graph("name", {})
    graph._steps = [[(0, 1, 2, 2, 0)]]
    assert graph.get_steps() == [(0, 1, 2, 2, 0)]


def test_each_text_that_the_site_edits_is_in_asvs_pages_once():
    folder = Path(asv.__file__).with_name("www")
    for name, edits in chart_pages.EDITS.items():
        text = (folder / name.replace(chart_pages.PAGE, "index.html")).read_text("utf-8")
        assert [text.count(old) for old in edits] == [1] * len(edits)
