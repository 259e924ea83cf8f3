"""Which servers a search keeps, and which it imports ahead."""

from types import SimpleNamespace

import pytest

from torchrl_asv.engine import pool as pools

A, B = SimpleNamespace(name="a"), SimpleNamespace(name="b")


@pytest.fixture
def events(monkeypatch):
    seen = []

    class Server:
        def __init__(self, launch, build, cases, hash_seed):
            self.build, self.name, self.started = build, f"{build.name}{hash_seed - 1}", False

        def start(self):
            if not self.started:
                seen.append(f"start {self.name}")
            self.started = True

        def settle(self):
            seen.append(f"await {self.name}")

        def close(self):
            seen.append(f"close {self.name}")
            self.started = False

    monkeypatch.setattr(pools, "Server", Server)
    return seen


def pair(pool, builds, turn):
    return pool.started(builds, turn)


def test_two_imports_leave_no_core_for_a_third(events):
    one, other = pair(pools.Pool(None, [], 1), [A, A], 0)
    assert one is not other and events == ["start a0", "start a0", "await a0", "await a0"]


def test_a_lone_import_brings_the_next_turn_along_and_waits_for_it(events):
    pool = pools.Pool(None, [], 1)
    with pool.preparing(A):
        assert events == ["start a0"]
    pair(pool, [A, B], 0)
    assert events == ["start a0", "await a0", "start b1", "start b0", "await b1", "await b0"]
    events.clear()
    pair(pool, [B, A], 0)
    assert not events


def test_a_build_that_fails_its_proof_leaves_no_import_running(events):
    with pytest.raises(KeyError), pools.Pool(None, [], 1).preparing(A):
        raise KeyError
    assert events == ["start a0", "close a0"]


def test_the_least_recently_used_servers_end_first(events):
    pool = pools.Pool(None, [], 1)
    for turn in (*range(pools.MOST_SERVERS // 2), 0, 9):
        pair(pool, [A, B], turn)
    assert [event for event in events if "close" in event] == ["close a1", "close b1"]
