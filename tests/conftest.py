import os
import re
import shutil
import signal

import pytest
from fakes import ROOT, TENSORDICTS, Checkout, Project, make_wheel
from filelock import FileLock

from torchrl_asv.builds import testing
from torchrl_asv.builds.cache import Cache
from torchrl_asv.builds.runtime import Runtime
from torchrl_asv.project import layout

# A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Each of the hundreds of commands would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Its idle threads spin in each process that imports numpy.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# What the stand-in's builds and cases import of the real environment.
NEEDED = re.compile(
    r"(_torchrl_asv|_virtualenv|_distutils|distutils|asv_runner|packaging|pip|psutil|pympler"
    r"|setuptools\b|wheel|torch|typing_extensions)",
    re.IGNORECASE,
)
# `make quick` leaves out the tests that need one of these fixtures, through others too.
SLOW_FIXTURES = {"real_state", "browser"}
# And these, which take seconds each: seeded simulations, and listings of edited suites.
SLOW_TESTS = {
    "test_a_large_slowdown_never_passes",
    "test_a_recipe_keeps_its_series_when_its_work_is_the_same",
    "test_a_true_5_percent_is_seldom_same",
    "test_an_edit_restarts_the_series_that_it_reaches",
    "test_false_alarms_are_rare",
    "test_noisy_cases_keep_the_error_rate_and_still_show_a_large_change",
    "test_only_a_prune_deletes",
    "test_outliers_neither_raise_an_alarm_nor_hide_a_change",
    "test_the_error_rate_holds_for_the_whole_run",
}


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.isdisjoint(item.fixturenames) and item.originalname not in SLOW_TESTS:
            item.add_marker("quick")


@pytest.fixture(scope="session")
def real_state(tmp_path_factory, testrun_uid):
    """The real environment, Builds and history. They stay in the repository's .asv between runs."""
    links = {name: ROOT / ".asv" / name for name in ("env", "cache", "npm")}
    # Once for all test processes, or a late one would wait for the lock that the real tests hold.
    done = tmp_path_factory.getbasetemp().parent / f"set-up-{testrun_uid}"
    with FileLock(f"{done}.lock"):
        if not done.exists():
            project = Project(tmp_path_factory.mktemp("setup"), {}, links)
            project.configure(layout.BUILT_IN_HISTORY, layout.INSTALLED_SUITE)
            project.asv("setup")
            done.touch()
    return links


@pytest.fixture(scope="session")
def light_state(tmp_path_factory, real_state):
    """The same without numpy and the simulators, since every worker starts twice as fast then."""
    folder = tmp_path_factory.mktemp("env")
    for real in real_state["env"].iterdir():
        ignored = shutil.ignore_patterns("site-packages")
        shutil.copytree(real, folder / real.name, symlinks=True, ignore=ignored)
        for entry in real.glob("lib/*/site-packages/*"):
            if NEEDED.match(entry.name):
                link = folder / entry.relative_to(real.parent)
                link.parent.mkdir(exist_ok=True)
                link.symlink_to(entry)
    return real_state | {"env": folder}


@pytest.fixture(scope="session")
def fake_index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for version in TENSORDICTS:
        make_wheel(folder, "tensordict", version, {"tensordict/__init__.py": f"V = {version!r}"})
    return folder


@pytest.fixture(scope="session")
def fake_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "my rl", tensordict="nightly-2025.2.1")


@pytest.fixture
def project(tmp_path, light_state, fake_index, fake_cache, checkout):
    """Benchmarks the stand-in. Every path has a space in it, and there is no machine file."""
    variables = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(fake_index), "HOME": str(tmp_path)}
    variables["TORCHRL_ASV_SET"] = "core"  # tests of the default set take this out
    variables["TORCHRL_ASV_JOBS"] = "1"  # or the order of pairs would depend on the load
    links = light_state | {"cache": fake_cache}
    project = Project(tmp_path / "my project", variables, links)
    project.configure(checkout.path)
    project.suite(basic="import torchrl\ndef track_value(): return torchrl.VALUE")
    return project


@pytest.fixture
def cold_project(project):
    """The same, with an empty cache of its own."""
    (project.path / ".asv/cache").unlink()
    return project


@pytest.fixture
def hangs(project, tmp_path):
    """For cases that use `forked.HANG`."""
    (tmp_path / "hangs").touch()
    project.variables["HANGS"] = str(tmp_path / "hangs")


@pytest.fixture
def with_pytest(project, real_state, tmp_path):
    """The stand-in's index has no pytest."""
    cache = Cache((project.path / ".asv/cache").resolve(), 2**40)
    folder = max(real_state["env"].iterdir(), key=os.path.getmtime)
    with cache.locked():
        testing.packages_for(Runtime(folder, tmp_path), cache)
