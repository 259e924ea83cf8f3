"""Machines unlike ours: no network, the user's own Python, a missing wheel, a GPU."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from fakes import ROOT, make_wheel, write

from torchrl_asv.builds import compiler, cuda, installing, packages
from torchrl_asv.builds.runtime import Runtime
from torchrl_asv.git.repository import Repository
from torchrl_asv.support.errors import Error
from torchrl_asv.worker.channel import Channel
from torchrl_asv.worker.system import System


def test_without_the_index_a_new_commit_takes_a_cached_pairing(cold_project, checkout, tmp_path):
    offline = {"PIP_FIND_LINKS": tmp_path}
    checkout.commit({"torchrl/work.py": "VALUE = 1.0"})
    assert "connected machine" in cold_project.refused("continuous", "HEAD", **offline)
    cold_project.asv("run")
    checkout.commit({"torchrl/work.py": "VALUE = 2"}, date="2025-03-02")
    assert "cached pairing" in cold_project.asv("continuous", "HEAD", status=1, **offline)
    assert "out of reach" in " ".join(cold_project.report()["notes"])
    assert "nightly-2025.3.1" in cold_project.asv("continuous", "HEAD", status=1)


def test_a_deleted_nightly_gives_way_and_a_distant_one_is_named(project, checkout):
    checkout.commit({"tensordict-pairing.txt": "nightly-2025.8.1", "torchrl/work.py": "VALUE = 2"})
    output = project.asv("run")
    assert "nightly-2025.8.1 is not to be had" in output and "153 days away" in output


def test_an_edit_of_setup_alone_compiles_nothing(cold_project, checkout):
    cold_project.asv("run")
    checkout.commit({"setup.py": (checkout.path / "setup.py").read_text() + "print()"})
    cold_project.asv("run")
    entries = cold_project.path / ".asv/cache/entries"
    assert (len([*entries.glob("native-*")]), len([*entries.glob("objects-*/*")])) == (2, 1)


@pytest.mark.parametrize(("torch", "standard"), [("2.13.0+cpu", "17"), ("2.14.0a0+git1", "20")])
def test_a_newer_torch_gets_the_standard_that_it_needs(tmp_path, torch, standard):
    with compiler.caching({"CXX": "echo"}, tmp_path, torch) as environ:
        words = subprocess.check_output([environ["CXX"], "-std=c++17"], text=True)
    assert words.strip() == f"-std=c++{standard}"
    assert environ.get("NVCC_APPEND_FLAGS") == {"17": None, "20": "-std=c++20"}[standard]


def test_nvcc_and_the_gpus_are_inputs_of_a_build(tmp_path):
    write(tmp_path, {"a/nvcc": "#!/bin/sh\necho 13.0", "b/nvidia-smi": "#!/bin/sh\necho 9.0"})
    for program in tmp_path.glob("*/*"):
        program.chmod(0o700)
    assert cuda.toolkit({"PATH": f"{tmp_path}/a"}) == ("13.0\n", {cuda.ARCHITECTURES: "8.0+PTX"})
    assert cuda.toolkit({"PATH": f"{tmp_path}/a:{tmp_path}/b"})[1] == {cuda.ARCHITECTURES: "9.0"}


def test_only_a_cuda_run_builds_with_the_toolkit(tmp_path, checkout):
    torch = "lib/python3/site-packages/torch/version.py"
    write(tmp_path, {torch: "cuda = '13.0'", "cuda/bin/nvcc": "#!/bin/sh\necho 13.0"})
    (tmp_path / "cuda/bin/nvcc").chmod(0o700)
    commit, home = Repository(checkout.path).commit("HEAD"), {"CUDA_HOME": f"{tmp_path}/cuda"}
    cpu, gpu = (
        packages._inputs(commit, Runtime(tmp_path, tmp_path, home, device=device))[0].variables
        for device in ("cpu", "cuda")
    )
    assert cpu["CUDA_HOME"] == os.devnull and cuda.ARCHITECTURES not in cpu
    assert gpu["CUDA_HOME"] == home["CUDA_HOME"] and cuda.ARCHITECTURES in gpu


def test_the_headers_of_torchs_wheels_come_after_the_users(tmp_path):
    assert cuda.headers({}, tmp_path / "torch") == {}
    write(tmp_path, {"nvidia/cu13/include/cusparse.h": ""})
    found = cuda.headers({cuda.INCLUDES: "/mine"}, tmp_path / "torch")
    assert found == {cuda.INCLUDES: f"/mine:{tmp_path}/nvidia/cu13/include"}


def test_a_cpu_run_sees_no_gpu(project, checkout):
    project.suite(
        basic="import os\ndef track_gpus(): return len(os.environ['CUDA_VISIBLE_DEVICES'])"
    )
    project.asv("run", CUDA_VISIBLE_DEVICES="0")
    assert project.results(checkout.first) == {"basic.track_gpus": [0]}


def test_a_simulator_without_a_wheel_is_left_out_and_torch_is_named(tmp_path, monkeypatch, capsys):
    subprocess.run([sys.executable, "-m", "virtualenv", "-q", tmp_path / "env"], check=True)
    runtime, pins = Runtime(tmp_path / "env", tmp_path), {"torch": "1", "mujoco": "1", "zipp": "1"}
    monkeypatch.setattr(installing, "pins", lambda: pins)
    monkeypatch.delenv("UV_TORCH_BACKEND", raising=False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    make_wheel(tmp_path, "zipp", "1", {})
    with pytest.raises(Error, match=r"has no torch==1 for python3.*TORCHRL_ASV_TORCH"):
        installing.install(runtime, pins, pins)
    assert "mujoco==1 has no wheel" in capsys.readouterr().out and runtime.version("zipp") == "1"


@pytest.mark.parametrize(
    ("cause", "lacks_version"),
    [
        ("Because there is no version of torch==1 and you require torch==1, we can", True),
        ("torch==1 has no wheels with a matching platform tag and you\n require torch==1,", True),
        ("you require torch==1\nhint: ... because the network was disabled.", False),
        ("Failed to fetch: the index\n  cause: client error (Connect)", False),
    ],
)
def test_what_uv_says_is_understood(tmp_path, monkeypatch, cause, lacks_version):
    """The words are those of uv 0.14."""
    programs = {"bin/python": "", "bin/uv": f"echo 'error: it failed\n  cause: {cause}'; exit 1"}
    write(tmp_path, {name: f"#!/bin/sh\n{text}" for name, text in programs.items()})
    for name in programs:
        (tmp_path / name).chmod(0o700)
    (tmp_path / "lib/python3.11/site-packages").mkdir(parents=True)
    monkeypatch.setenv("UV_TORCH_BACKEND", "cpu")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(Error) as raised:
        installing.install(Runtime(tmp_path, tmp_path), {"torch": "1"}, {"torch": "1"})
    assert ("has no torch==1 for python3.11" in str(raised.value)) == lacks_version
    assert ("Without a network" in str(raised.value)) != lacks_version


def test_the_users_python_is_used_and_left_as_it_was(project, checkout, real_state, tmp_path):
    own = tmp_path / "own env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", own], check=True)
    assert "has no torch" in project.refused("run", TORCHRL_ASV_PYTHON=own)
    assert "no program" in project.refused("run", TORCHRL_ASV_PYTHON=own / "absent")
    finder = """
        import importlib.util, sys
        class Finder:
            def find_spec(self, name, *_):
                if name.startswith("torchrl"):
                    return importlib.util.spec_from_file_location(name, __file__)
        sys.meta_path.insert(0, Finder())
        """
    files = {"torch/__init__.py": "VALUE = 7", "tensordict/__init__.py": "raise SystemExit"}
    files |= {"torch-9.1.dist-info/METADATA": "Name: torch\nVersion: 9.1"}
    files |= {"__editable___rl.py": finder, "__editable__.rl.pth": "import __editable___rl"}
    write(next(own.glob("lib/*/site-packages")), files)
    before = sorted(own.rglob("*"))
    project.suite(
        basic="""
        import importlib.util, torch, torchrl
        def track_value(): return torch.VALUE * torchrl.VALUE
        def track_stray(): return bool(importlib.util.find_spec("torchrl.stray"))
        def track_simulator(): import dm_control
        """
    )
    project.configure(checkout.path, env_dir=str(tmp_path / "envs"))
    project.asv("setup", TORCHRL_ASV_PYTHON=own, PIP_NO_INDEX=0, HOME=Path.home())
    assert "has no dm_control" in project.asv("run", TORCHRL_ASV_PYTHON=own)
    results = project.results(checkout.first)
    assert (results["basic.track_value"], results["basic.track_stray"]) == ([7], [0])
    assert "torch9.1" in project.stored(checkout.first)["env_name"]
    assert sorted(own.rglob("*")) == before
    write(next(own.glob("lib/*/site-packages")), {"a-1.dist-info/METADATA": "Name: a\nVersion: 1"})
    assert "Installing" not in project.asv("setup", TORCHRL_ASV_PYTHON=own)


def test_a_shard_gets_history_without_the_site(checkout, tmp_path):
    checkout.commit({"a": ""})
    checkout.git("branch", "gh-pages", checkout.git("commit-tree", "-m", "Site", "HEAD^{tree}"))
    checkout.git("clone", "--depth=1", checkout.path.as_uri(), tmp_path / "rl")
    subprocess.run([ROOT / "ci/deepen.sh", tmp_path / "rl"], check=True)
    assert checkout.git("-C", tmp_path / "rl", "log", "--all", "--format=%H").split()[1:] == [
        checkout.first
    ]


def test_another_architecture_shares_nothing_compiled(tmp_path, monkeypatch):
    (tmp_path / "lib/python3.11/site-packages").mkdir(parents=True)
    runtime, seen = Runtime(tmp_path, tmp_path), set()
    for machine in ("linux-x86_64", "linux-aarch64"):
        monkeypatch.setattr("sysconfig.get_platform", lambda machine=machine: machine)
        seen |= {runtime.identity(), runtime.platform}
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("device", "visible", "forks"),
    [("cuda", "MIG-4b5c", False), ("cuda", "GPU-4b5c", True), ("cpu", "MIG-4b5c", True)],
)
def test_nothing_is_forked_on_a_mig_device(device, visible, forks):
    system = System.of({"TORCHRL_ASV_DEVICE": device, "CUDA_VISIBLE_DEVICES": visible})
    assert (system.linux, system.forks) == (True, forks)


def test_apples_gpu_is_hidden_from_a_cpu_run(project, checkout):
    """torch is asked through a function of ours, where it would ask through its own in C++."""
    project.suite(
        basic="""
        import torch
        def track_hidden():
            asks = torch._C._mps_is_available
            return asks.__module__ == "_torchrl_asv_guard" and not torch.backends.mps.is_available()
        """
    )
    project.asv("run", TORCHRL_ASV_PORTABLE=1)
    assert project.results(checkout.first) == {"basic.track_hidden": [1]}


def test_a_descriptor_for_a_dead_peer_is_a_lost_connection():
    ours, theirs = socket.socketpair()
    theirs.close()
    with Channel(ours.detach()) as channel, pytest.raises(ConnectionError):
        channel.post_descriptors(0, 1)


def test_a_further_package_shares_the_torch_and_the_extension(
    project, checkout, real_state, tmp_path
):
    project.configure(checkout.path, env_dir=str(real_state["env"]))
    project.asv("run")
    make_wheel(tmp_path, "small", "1.0", {"small.py": "VALUE = 3"}, requires=["torch", "smaller"])
    make_wheel(tmp_path, "smaller", "1.0", {"smaller.py": "VALUE = 4"})
    (envs := tmp_path / "envs").mkdir()
    for folder in real_state["env"].iterdir():
        (envs / folder.name).symlink_to(folder.resolve())
    project.configure(checkout.path, env_dir=str(envs), matrix={"req": {"small": ["1.0"]}})
    project.suite(basic="import small, smaller\ndef track_it(): return small.VALUE * smaller.VALUE")
    output = project.asv("run", "--quick", PIP_FIND_LINKS=tmp_path)
    assert "track_it 12" in output and "torch 2.13.0" in output
    assert "Installing torch" not in output and "Building" not in output
