"""A folder of wheels for another machine, and working from it."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from fakes import ROOT, make_wheel, write
from packaging.requirements import Requirement

from torchrl_asv.builds import installing, releases, testing, wheelhouse
from torchrl_asv.builds.index import Index
from torchrl_asv.builds.runtime import Runtime
from torchrl_asv.builds.wheelhouse import Target, Wheelhouse
from torchrl_asv.commands.wheels import wheels
from torchrl_asv.git.command import git
from torchrl_asv.project import npm
from torchrl_asv.support import offline
from torchrl_asv.support.errors import Error

LINUX = "manylinux_2_28_x86_64"


@pytest.fixture
def links(tmp_path, monkeypatch):
    (folder := tmp_path / "my wheels").mkdir()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.as_uri())
    monkeypatch.chdir(tmp_path)
    return folder


class Copying(Index):
    """It takes from a folder exactly what is named, and spares the start of pip."""

    def __init__(self, source):
        super().__init__(Path(), source)

    def download_all(self, requirements, folder, *options):
        folder.mkdir(exist_ok=True)
        for text in requirements:
            shutil.copy(next(self._logs.glob(f"{Requirement(text).name}-*")), folder)


def test_a_folder_holds_what_the_target_lacks_and_the_simulators_that_fit(
    links, tmp_path, monkeypatch
):
    needs = {
        "asv": ["json[fast]", "theirs; python_version == '3.14'", "ours; python_version < '3.14'"],
        "json": ["speed; extra == 'fast'", "docs; extra == 'docs'", "numpy"],
        "pytest": ["pluggy"],
        "tqdm": ["zipp", "torch", "unpinned"],
        "gymnasium": ["numpy", "glfw"],
    }
    plain = ["theirs", "speed", "pluggy", "pip", "zipp", "wheel", "ninja", "glfw"]
    for name in (*needs, *plain):
        make_wheel(links, name, "1", {}, needs.get(name, ()))
    make_wheel(links, "mujoco", "1", {"large": "x" * wheelhouse.MEGABYTE})
    pinned = ["torch", "numpy", "tqdm", "zipp", "wheel", "ninja", "gymnasium", "glfw", "mujoco"]
    monkeypatch.setattr(wheelhouse, "pins", lambda: dict.fromkeys(pinned, "1"))
    monkeypatch.setattr(importlib.metadata, "requires", lambda _: ["asv==1", "numpy>=1"])
    monkeypatch.setattr(wheelhouse, "BACKEND", ())
    monkeypatch.setattr(testing, "PACKAGES", ["pytest"])
    monkeypatch.setattr(installing, "TOOLS", ["wheel"])
    monkeypatch.setattr(installing, "IMPORTED", ["tqdm", "numpy"])
    monkeypatch.setattr(offline, "SIMULATORS", [["gymnasium"], ["mujoco"]])
    target = Target("3.14", LINUX, ["NumPy", "cmake", "asv", "pluggy", "wheel"])
    (folder := tmp_path / "folder").mkdir()
    house = Wheelhouse(target, Copying(links), folder, tmp_path)
    house.add_needs()
    house.add_simulators(1)
    assert {path.name.partition("-")[0] for path in folder.glob("*.whl")} == {*needs, *plain}

    monkeypatch.setenv("PIP_FIND_LINKS", f"folder {tmp_path}/absent {folder}")
    assert offline.simulators(["glfw"]) == {"gymnasium": "1"}
    assert offline.simulators(["mujoco"]) == {}
    monkeypatch.setenv("PIP_FIND_LINKS", "folder")
    assert offline.simulators([]) == {}


def test_the_releases_of_a_folder_are_the_built_in_history(links, tmp_path, monkeypatch):
    for version in ("0.7.0", "0.7.2", "0.8.0"):
        make_wheel(links, "tensordict", version, {})
    make_wheel(links, "torchrl", "0.7.1", {"torchrl/__init__.py": ""})
    for wheel in list(links.iterdir()):  # as for another Python, and an older glibc
        shutil.copy(wheel, str(wheel).replace("py3-none-any", "cp399-cp399-manylinux_2_24_s390x"))
    index = Index(
        Path(sys.executable), tmp_path, Target("3.99", "manylinux_2_28_s390x").pip_options
    )
    (folder := tmp_path / "folder").mkdir()
    Wheelhouse(Target("3.99", LINUX), index, folder, tmp_path).add_releases(["v0.7.1"])
    assert sorted(path.name.partition("-cp399")[0] for path in folder.iterdir()) == [
        "tensordict-0.7.2",
        "torchrl-0.7.1",
    ]
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    releases.assemble(tmp_path / "history", releases.BUILT_IN, index, leave_out=True)
    assert git(tmp_path / "history", "tag") == "v0.7.1"


def test_bad_input_leaves_no_folder(links, tmp_path):
    with pytest.raises(Error, match=r"Name 3\.11 or a later"):
        Target("3.10", LINUX)
    with pytest.raises(Error, match="Name a Linux"):
        Target("3.12", "linux")
    with pytest.raises(Error, match=r"could not download torchrl==0\.99") as raised:
        wheels(tmp_path / "new", ["0.99"], Target("3.12", LINUX), 55)
    assert "Without a network" not in str(raised.value)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".asv", links.name]


def test_the_backend_is_that_of_this_package():
    stated = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    assert set(stated) < set(wheelhouse.BACKEND)


def test_what_goes_over_an_environment_needs_nothing_more(real_state):
    """It is installed without its dependencies, and torch brings typing_extensions."""
    names = {*installing.TOOLS, *installing.PROGRAMS, *installing.IMPORTED}
    folders = [str(path) for path in real_state["env"].glob("*/lib/*/site-packages")]
    for name in names:
        texts = next(iter(importlib.metadata.distributions(name=name, path=folders))).requires
        needed = {need.name.replace("_", "-") for need in Target("3.11", LINUX).needs(texts, ())}
        assert needed <= names | {"torch", "typing-extensions"}, name


def test_a_checkout_without_nightlies_takes_a_release_and_says_so(cold_project, tmp_path):
    make_wheel(tmp_path, "tensordict", "0.7.2", {"tensordict/__init__.py": ""})
    output = cold_project.asv("run", PIP_FIND_LINKS=tmp_path)
    assert "tensordict 0.7.2" in output and "no nightly is to be had" in output


def test_script_libraries_travel_with_the_wheels(links, tmp_path, monkeypatch, capsys):
    write(tmp_path, {"locked/package-lock.json": "{}", "bin/npm": "#!/bin/sh\n"})
    with (tmp_path / "bin/npm").open("a") as script:
        script.write("/bin/mkdir -p node_modules/a; echo A > node_modules/a/a.js")
    (tmp_path / "bin/npm").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    npm.pack(tmp_path / "locked", ["a/a.js"], links)
    monkeypatch.setenv("PATH", str(tmp_path))
    shutil.rmtree(".asv")
    assert (npm.installed(tmp_path / "locked", ["a/a.js"], "") / "a/a.js").read_text() == "A\n"
    shutil.rmtree(".asv")
    next(links.iterdir()).write_text("PK")
    assert npm.installed(tmp_path / "locked", ["a/a.js"], "") is None
    assert "is damaged" in capsys.readouterr().out


def test_the_machines_own_cmake_does_where_it_has_no_wheel(tmp_path, monkeypatch):
    refusal = "case $* in *cmake*) echo No matching distribution found for cmake==1; exit 1; esac"
    write(tmp_path, {"bin/python": f"#!/bin/sh\n{refusal}", "lib/python3/site-packages/a": ""})
    (tmp_path / "bin/python").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    runtime = Runtime(tmp_path, tmp_path)
    with pytest.raises(Error, match="has no cmake==1"):
        installing._exactly(runtime, {"cmake": "cmake==1", "zipp": "zipp==1"})
    shutil.copy(tmp_path / "bin/python", tmp_path / "cmake")
    installing._exactly(runtime, {"cmake": "cmake==1", "zipp": "zipp==1"})
    assert (tmp_path / "environment-packages.log").read_text().endswith(":all: zipp==1\n")


def test_the_offline_venv_sees_a_virtualenv_that_has_no_pip(links, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "own"], check=True)
    write(next(tmp_path.glob("own/lib/*/site-packages")), {"theirs.py": ""})
    command = ["own/bin/python", ROOT / "ci/offline_venv.py", ".venv"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert "has no wheel of pip" in refused.stderr and not os.path.exists(".venv")
    make_wheel(links, "pip", "1", {"pip/__main__.py": "import sys, theirs; print(sys.prefix)"})
    assert subprocess.check_output(command, text=True) == f"{tmp_path}/.venv\n"
    assert not any(tmp_path.glob("own/**/*.pyc"))
