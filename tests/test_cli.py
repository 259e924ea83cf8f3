"""`torchrl-asv init` and `releases`, and the package as users install it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from fakes import ROOT, TENSORDICTS, Checkout, Project, make_wheel

from torchrl_asv.builds import releases
from torchrl_asv.builds.index import Index
from torchrl_asv.git.command import git
from torchrl_asv.project import config, layout
from torchrl_asv.suite.discovery import discover
from torchrl_asv.support.errors import Error


def test_our_config_is_the_one_that_init_writes():
    ours = json.loads((ROOT / config.NAME).read_text())
    assert ours == config.contents(layout.BUILT_IN_HISTORY, "benchmarks")


def test_init_in_a_checkout_measures_it_with_the_installed_suite(checkout):
    project = Project(checkout.path, {}, {})
    project.run("torchrl-asv", "init")
    project.run("torchrl-asv", "init")
    assert json.loads((checkout.path / config.NAME).read_text())["repo"] == "."
    assert len(json.loads(project.run("torchrl-asv", "list", "--json"))) == len(
        discover(ROOT / "benchmarks").cases
    )


def test_init_keeps_an_existing_config_and_checks_its_repository(project):
    before = (project.path / config.NAME).read_text()
    assert "exists and differs" in project.run("torchrl-asv", "init", status=2)
    assert "no folder" in project.run("torchrl-asv", "init", "--repo", "nowhere", status=2)
    assert (project.path / config.NAME).read_text() == before


def test_the_driver_never_imports_torch():
    code = (
        "import sys, torchrl_asv.cli, torchrl_asv.plugin.commands; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture
def publisher(tmp_path):
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    for version in TENSORDICTS:
        make_wheel(wheels, "tensordict", version, {})
    for version, day in (("0.7.0", 1), ("2025.2.4", 4), ("0.8.0", 9)):
        files = {"torchrl/__init__.py": f"# {version}", f"torchrl/only_{day}.py": ""}
        files |= {"torchrl/_torchrl.so": "", "torchrl/version.py": "", "benchmarks/test_a.py": ""}
        make_wheel(wheels, "torchrl", version, files, ["tensordict>=0.7"], day=(2025, 2, day))
    return Project(tmp_path / "here", {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}, {})


def test_releases_makes_a_source_history_in_order_of_publication(publisher):
    heads = []
    for folder in ("my history", "again"):
        publisher.run("torchrl-asv", "releases", folder, "v0.8.0", "0.7.0", "nightly-2025.2.4")
        history = Checkout.__new__(Checkout)
        history.path = publisher.path / folder
        heads.append(history.git("rev-parse", "main"))
    assert heads[0] == heads[1]
    tags = ["v0.8.0", "nightly-2025.2.4", "v0.7.0"]
    assert history.git("rev-list", "main") == history.git("rev-parse", *tags)
    pairings = [history.git("show", f"{tag}:tensordict-pairing.txt") for tag in tags]
    assert pairings == ["0.8.0", "nightly-2025.2.1", "0.7.2"]
    assert history.git("ls-files", "torchrl", "benchmarks").split() == [
        "torchrl/__init__.py",
        "torchrl/only_9.py",
    ]
    assert history.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("new", "0.7.0", "0.99.0"), "could not download torchrl==0.99.0"),
        (("new", "newest"), "not a version"),
        (("new", "nightly-2025.13.1"), "could not download"),
        (("new", "0.4.0"), "not supported"),
        ((".", "0.7.0"), "not an empty folder"),
    ],
)
def test_releases_refuses_and_leaves_nothing(publisher, arguments, message):
    output = publisher.run("torchrl-asv", "releases", *arguments, status=2)
    assert message in output
    assert "Traceback" not in output
    assert [path.name for path in publisher.path.iterdir()] == [".asv"]


def test_the_built_in_history_leaves_out_a_release_without_a_tensordict(
    publisher, tmp_path, monkeypatch
):
    next(tmp_path.glob("wheels/tensordict-0.8.0-*")).unlink()
    for name, value in publisher.variables.items():
        monkeypatch.setenv(name, value)
    index = Index(Path(sys.executable), tmp_path)
    with pytest.raises(Error, match="Leave that version out"):
        releases.assemble(tmp_path / "asked", ["0.8.0"], index)
    releases.assemble(tmp_path / "history", ["0.7.0", "0.8.0"], index, leave_out=True)
    assert git(tmp_path / "history", "tag") == "v0.7.0"
