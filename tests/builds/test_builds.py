"""Builds of the stand-in, through `asv run`."""

import signal

import pytest
from fakes import EXTENSION, SETUP, eventually, write

COMPILING = "compiling its extension"
NUMBER = "import torchrl._torchrl as native\ndef track_number(): return native.NUMBER"


def number(project, commit, **variables):
    """The extension's value at a commit, and whether it had to be compiled."""
    output = project.asv("run", f"{commit}^!", "-b", "number", **variables)
    return project.results(commit)["native.track_number"][0], COMPILING in output


def test_each_commit_is_measured_and_the_checkout_is_untouched(project, checkout):
    second = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    write(checkout.path, {"torchrl/work.py": "VALUE = 99"})
    before = checkout.snapshot()
    output = project.asv("run", "main")
    assert project.results(checkout.first) == {"basic.track_value": [1]}
    assert project.results(second) == {"basic.track_value": [2]}
    assert checkout.snapshot() == before
    start = output.partition("Benchmarking")[0]
    for fact in (
        str(checkout.path),
        second[:8],
        checkout.first[:8],
        "torch 2.13.0",
        "nightly-2025.2.1",
    ):
        assert fact in start


def test_the_extension_is_reused_and_never_stale(cold_project, checkout, tmp_path):
    project = cold_project
    project.suite(native=NUMBER)
    assert number(project, checkout.first) == (1, True)
    python_only = checkout.commit({"torchrl/work.py": "VALUE = 2", "version.txt": "0.8.0"})
    assert number(project, python_only) == (1, False)
    assert number(project, python_only, FAKE_FLAG=10) == (11, True)
    assert number(project, python_only, CPPFLAGS="-DEXTRA=20") == (21, True)
    compiler = tmp_path / "compiler"
    for extra in (30, 40):
        compiler.write_text(f'#!/bin/sh\nexec c++ -DEXTRA={extra} "$@"\n')
        compiler.chmod(0o755)
        assert number(project, python_only, CXX=compiler) == (1 + extra, True)
    source = checkout.commit({"torchrl/csrc/ext.cpp": EXTENSION.replace("1 + FLAG", "2 + FLAG")})
    assert number(project, source) == (2, True)
    flags = checkout.commit({"setup.py": SETUP.replace('"0"', '"5"')})
    assert number(project, flags) == (7, True)
    assert number(project, checkout.first) == (1, False)


def test_a_reused_extension_does_not_bring_its_version_along(project, checkout):
    probe = """
    import importlib.metadata, os, torchrl.version
    def track_version():
        wanted = "0.9.0+g" + os.environ["ASV_COMMIT"][:7]
        return torchrl.version.__version__ == importlib.metadata.version("torchrl") == wanted
    """
    project.asv("run", "main^!")
    project.suite(probe=probe)
    later = checkout.commit({"torchrl/work.py": "VALUE = 9", "version.txt": "0.9.0"})
    assert COMPILING not in project.asv("run", "main^!")
    assert project.results(later)["probe.track_version"] == [1]


def test_a_failed_build_gives_its_cause_and_log_and_spares_other_commits(project, checkout):
    broken = checkout.commit({"torchrl/csrc/ext.cpp": EXTENSION + "int x = no_such_name;"})
    output = project.refused("run", "main")
    assert f"{broken[:8]} <main> does not build" in output
    assert "no_such_name" in output
    log = project.path / f".asv/logs/build-{broken[:8]}.log"
    assert str(log) in output
    assert "no_such_name" in log.read_text()
    assert project.results(checkout.first) == {"basic.track_value": [1]}


def test_a_commit_that_does_not_import_is_not_blamed_on_tensordict(project, checkout):
    checkout.commit({"torchrl/work.py": "import a_new_dependency"})
    output = project.refused("run", "main^!")
    assert "No module named 'a_new_dependency'" in output
    assert "`matrix`" in output
    assert "2025.2.5" not in output


def test_a_pairing_that_fails_falls_back_and_is_kept(project, checkout):
    checkout.commit(
        {"torchrl/work.py": "import tensordict\nassert tensordict.V > '2025.2.1'\nVALUE = 1"}
    )
    expected = "tensordict nightly-2025.2.5 (a nightly near 2025-02-03; nightly-2025.2.1 did not"
    assert expected in project.asv("run", "main^!")
    assert expected in project.asv("run", "main^!", PIP_FIND_LINKS="")


def test_tensordict_can_be_a_version_or_a_checkout(project, checkout, tmp_path):
    project.suite(basic="import tensordict\ndef track_value(): return float(tensordict.V[2:])")
    assert "7.2" in project.asv("run", "--quick", TORCHRL_ASV_TENSORDICT="0.7.2").splitlines()[-1]
    source = tmp_path / "my tensordict"
    write(source, {"setup.py": "import setuptools\nsetuptools.setup(name='tensordict')"})
    for value in (41, 42):
        write(source, {"tensordict/__init__.py": f"V = '0.{value}'"})
        project.asv("run", TORCHRL_ASV_TENSORDICT=source)
        assert project.results(checkout.first) == {"basic.track_value": [value]}
    assert project.stored(checkout.first)["env_vars"] == {"TORCHRL_ASV_TENSORDICT": "checkout"}
    assert sorted(path.name for path in source.iterdir()) == ["setup.py", "tensordict"]


@pytest.mark.parametrize("number_", [signal.SIGKILL, signal.SIGTERM])
def test_the_cache_survives_a_kill_during_a_build(cold_project, checkout, tmp_path, number_):
    started, proceed = tmp_path / "started", tmp_path / "proceed"
    pause = f"import os, time\nos.close(os.open({str(started)!r}, os.O_CREAT))\n"
    pause += f"while not os.path.exists({str(proceed)!r}): time.sleep(0.05)\n"
    commit = checkout.commit({"setup.py": pause + SETUP})
    process = cold_project.start("asv", "run")
    eventually(started.exists)
    process.send_signal(number_)
    process.communicate()
    proceed.touch()
    assert COMPILING in cold_project.asv("run")
    assert cold_project.results(commit) == {"basic.track_value": [1]}


def test_the_cache_keeps_to_its_limit_without_losing_a_build_in_use(cold_project, checkout):
    second = checkout.commit({"torchrl/work.py": "VALUE = 2"})
    cold_project.asv("run", "main", TORCHRL_ASV_CACHE_MB=0)
    assert cold_project.results(second) == {"basic.track_value": [2]}
    assert cold_project.results(checkout.first) == {"basic.track_value": [1]}
    assert not list(cold_project.path.glob(".asv/cache/entries/t*"))


def test_an_edited_url_is_the_one_that_is_read(project, checkout, tmp_path):
    other = type(checkout)(tmp_path / "other")
    newer = other.commit({"torchrl/work.py": "VALUE = 7"})
    for source, commit, value in ((checkout, checkout.first, 1), (other, newer, 7)):
        project.configure(source.path.as_uri())
        project.asv("run")
        assert project.results(commit) == {"basic.track_value": [value]}


def test_a_circular_import_is_shown_at_once(project, checkout):
    checkout.commit({"torchrl/work.py": "from torchrl import TensorDictReplayBuffer"})
    output = project.refused("run", "main^!")
    assert "does not import, at torchrl/work.py:1: ImportError" in output
    assert "with tensordict" not in output and "TORCHRL_ASV_TENSORDICT" not in output
