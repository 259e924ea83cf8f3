"""Keeping results: whole files, pruning, and the exchange with a remote."""

import json
import os
import shlex
import subprocess

import pytest
from stored import LIST, TENSOR, contents, record, save

from torchrl_asv.git.command import git, identity
from torchrl_asv.git.remote import Remote
from torchrl_asv.history import sync
from torchrl_asv.history.store import Store
from torchrl_asv.support.errors import Error

A, B = "a" * 40, "b" * 40


def test_a_write_that_is_cut_off_leaves_the_old_file(tmp_path, monkeypatch):
    store = save(tmp_path, record(A, [1, 2]))
    monkeypatch.setattr(os, "fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        store.add(record(A, [3, 4]))
    assert list(contents(store).values()) == [1, 2]
    (store.root / ".git/index.lock").touch()
    assert store.commit("Nothing") is None


@pytest.mark.parametrize("text", [b"", b'{"version": 2', b"[]", b"{}", b"\xff\x00\xfe", b"null"])
def test_a_damaged_file_is_named_and_set_aside(tmp_path, capsys, text):
    store = save(tmp_path, record(A, [1]), record(B, [2]))
    (path,) = store.root.glob("box/aaaa*")
    path.write_bytes(text)
    assert contents(store) == {("box", B, LIST): 2}
    assert f"{path} is damaged" in capsys.readouterr().out
    assert path.with_name(f"{path.name}.damaged").read_bytes() == text


def test_a_file_from_a_later_release_is_left_alone(tmp_path):
    store = save(tmp_path, record(A, [1]))
    (path,) = store.root.glob("box/aaaa*")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"torchrl_asv": {"format": 2}}))
    with pytest.raises(Error, match="Upgrade torchrl-asv"):
        store.add(record(A, [2]))
    assert path.exists()


@pytest.fixture
def filled(project, checkout):
    commits = [checkout.first, checkout.commit({"README.md": "2"})]
    records = [
        record(commit, [1, 2], machine) for commit in commits for machine in ("box", "other")
    ]
    return save(project.path, *records), commits


@pytest.mark.parametrize(
    ("options", "goes"),
    [
        (["-b", LIST], lambda machine, place, name: name == LIST),
        (["--param", "storage=tensor"], lambda machine, place, name: name == TENSOR),
        (["--commits", "main~1..main"], lambda machine, place, name: place == 1),
        (
            ["--commits", "main~1", "-m", "box"],
            lambda machine, place, _: (machine, place) == ("box", 0),
        ),
    ],
)
def test_prune_shows_first_removes_exactly_that_and_can_be_undone(project, filled, options, goes):
    store, commits = filled
    before = contents(store)
    assert "Nothing was removed" in project.run("torchrl-asv", "prune", *options)
    assert contents(store) == before
    output = project.run("torchrl-asv", "prune", *options, "-y")
    kept = {k: v for k, v in before.items() if not goes(k[0], commits.index(k[1]), k[2])}
    assert contents(store) == kept
    assert f"To remove: {len(before) - len(kept)} results" in output
    author = identity("2025-02-03T12:00:00Z") | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(
        shlex.split(output.partition("To undo: ")[2]), env=os.environ | author, check=True
    )
    assert contents(store) == before


@pytest.mark.parametrize(
    "command",
    [
        ["asv", "rm", "-y", "commit_hash="],
        ["asv", "rm", "-y", "benchmark=nothing"],
        ["torchrl-asv", "prune", "-y"],
        ["torchrl-asv", "prune", "-y", "--commits", ""],
        ["torchrl-asv", "prune", "-y", "--commits", "main~1.."],
        ["torchrl-asv", "prune", "-y", "-m", "box", "-b", ""],
        ["torchrl-asv", "prune", "-y", "--param", "storage="],
    ],
)
def test_an_empty_value_removes_nothing(project, filled, command):
    assert "Traceback" not in project.run(*command, status=2)
    assert len(contents(filled[0])) == 8


def test_asv_rm_keeps_our_notes_on_the_rest(project, filled):
    store, commits = filled
    project.asv("rm", "-y", f"commit_hash={commits[0][:8]}", "machine=b*")
    assert len(contents(store)) == 6
    assert all(each.about for _, each in store.records())


def test_two_folders_exchange_results_case_by_case(tmp_path):
    git(tmp_path, "init", "--bare", "remote")
    remote = Remote.named(str(tmp_path / "remote"))
    one = save(tmp_path / "one", record(A, [1]), record(B, [5]))
    sync.push(one, remote)
    other = Store(tmp_path / "other/.asv/results")
    with other.locked():
        sync.pull(other, remote)
    assert contents(other) == contents(one)
    save(tmp_path / "one", record(A, [1, 2]), record(B, [5, 6]))
    save(tmp_path / "other", record(A, [3]))
    next(other.root.glob("box/bbbb*")).unlink()
    sync.push(one, remote)
    sync.push(other, remote)
    sync.pull(one, remote)
    expected = {("box", A, LIST): 3, ("box", A, TENSOR): 2, ("box", B, TENSOR): 6}
    assert contents(one) == contents(other) == expected
    assert git(tmp_path / "remote", "branch", "--format=%(refname:short)") == "results"
