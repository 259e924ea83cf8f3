import os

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


@pytest.mark.parametrize("name", ["data", "manifest.json"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("")])
def test_a_damaged_entry_is_not_served(cache, name, damage):
    add(cache, "a")
    damage(cache.path("a") / name)
    assert cache.get("a") is None


def test_the_least_recently_used_entries_go_first_unless_in_use(cache):
    for age, key in enumerate("abcd"):
        add(cache, key, used_at=age)
    cache.get("a")
    cache.trim(in_use=[cache.path("b")])
    assert [key for key in "abcd" if cache.get(key)] == ["a", "b"]
