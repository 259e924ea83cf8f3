import os
import time
from pathlib import Path

import pytest

from torchrl_asv.builds.cache import Cache


@pytest.fixture
def cache(tmp_path):
    cache = Cache(tmp_path, limit=2500)
    with cache.locked():
        yield cache


def add(cache, key, used_at=0):
    with cache.creating(key) as draft:
        (draft / "data").write_bytes(b"x" * 1000)
    os.utime(cache.path(key), (used_at, used_at))


def test_an_entry_that_was_not_finished_does_not_exist(cache):
    with pytest.raises(RuntimeError), cache.creating("a") as draft:
        (draft / "data").write_text("half")
        raise RuntimeError
    assert cache.get("a") is None


def zero(path):
    """As a power cut does: its size and its time stay."""
    before = path.stat()
    path.write_bytes(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def holding(text):
    return lambda path: path.write_text(text)


@pytest.mark.parametrize("name", ["data", "manifest.json"])
@pytest.mark.parametrize(
    "damage", [Path.unlink, zero, *map(holding, ["", "[]", "null", '{"data": null}', "y" * 1000])]
)
def test_a_damaged_entry_is_not_served(cache, name, damage):
    add(cache, "a")
    damage(cache.path("a") / name)
    assert cache.get("a") is None


@pytest.mark.parametrize("pattern", ["pairing-*/choice.json", "torchrl-*/**/*.py", "**/*"])
def test_a_run_makes_zeroed_files_anew(cold_project, checkout, pattern):
    cold_project.asv("run", "--quick")
    files = [p for p in cold_project.path.glob(f".asv/cache/entries/{pattern}") if p.is_file()]
    for path in files:
        zero(path)
    output = cold_project.asv("run")
    assert files and "is damaged, so it is made again" in output
    assert cold_project.results(checkout.first) == {"basic.track_value": [1]}


def test_the_least_recently_used_entries_go_first_unless_in_use(cache):
    for age, key in enumerate("abcd"):
        add(cache, key, used_at=age)
    cache.get("a")
    cache.keep(cache.path("b"))
    cache.trim()
    assert [key for key in "abcd" if cache.get(key)] == ["a", "b"]


def test_an_entry_stays_for_as_long_as_any_of_its_users(cache):
    cache.limit = 0
    add(cache, "a")
    users = [set(), set()]  # equal, as two Builds of one commit are
    cache.keep(cache.path("a"), users[0])
    cache.keep(cache.path("a"), users[1])
    workspace = cache.workspace("inductor")
    (workspace / "data").write_text("compiled")
    for _ in range(2):
        cache.trim()
        assert cache.path("a").exists()
        users.pop()
    cache.trim()
    assert not cache.path("a").exists() and workspace.exists()


def test_what_queued_jobs_need_outlasts_other_commands(cache):
    for key in "ab":
        add(cache, key)
    add(cache, "in use", used_at=time.time())
    cache.reserve("backfill", [cache.path("a")], seconds=3600)
    later = Cache(cache.root, limit=0)
    later.trim()
    assert sorted(entry.name for entry in later.newest_first()) == ["a", "in use"]
    later.release("backfill")
    later.trim()
    assert later.newest_first() == []


def test_an_entry_that_grows_while_it_is_used_is_sized_again(cache):
    add(cache, "a")
    add(cache, "b", used_at=1)
    cache.trim()
    (cache.get("b") / "bytecode").write_bytes(b"x" * 1000)
    cache.trim()
    assert [key for key in "ab" if cache.get(key)] == ["b"]
