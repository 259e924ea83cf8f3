"""Keeping results: whole files, pruning, and the exchange with a remote."""

import json
import os
import shlex
import shutil
import subprocess

import pytest
from stored import LIST, TENSOR, contents, pulled, record, save

from torchrl_asv.git.command import GitError, git
from torchrl_asv.git.remote import Remote
from torchrl_asv.history import removal, sync
from torchrl_asv.history.store import Store
from torchrl_asv.support.errors import Error

A, B = "a" * 40, "b" * 40


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "remote")
    return Remote.named(str(tmp_path / "remote"))


def test_a_write_that_is_cut_off_leaves_the_old_file(tmp_path, monkeypatch):
    store = save(tmp_path, record(A, [1, 2]))
    monkeypatch.setattr(os, "fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        store.add(record(A, [3, 4]))
    assert list(contents(store).values()) == [1, 2]
    (store.root / ".git/index.lock").touch()
    assert store.commit("Nothing") is None


@pytest.mark.parametrize("text", [b"", b'{"version": 2', b"[]", b"{}", b"\xff\x00\xfe", b"null"])
def test_a_damaged_file_is_named_read_from_git_and_never_pushed(tmp_path, remote, capsys, text):
    store = save(tmp_path, record(A, [1]), record(B, [2]))
    sync.push(store, remote)
    (path,) = store.root.glob("box/aaaa*")
    good, whole = path.read_bytes(), contents(store)
    path.write_bytes(text)
    assert contents(store) == whole and path.read_bytes() == text
    assert f"{path} is damaged" in capsys.readouterr().out
    sync.push(store, remote)
    assert path.with_name(f"{path.name}.damaged").read_bytes() == text
    assert path.read_bytes() == good and pulled(tmp_path, remote) == whole


@pytest.mark.parametrize("action", [sync.pull, sync.push])
def test_an_emptied_folder_is_restored(tmp_path, remote, action):
    store = save(tmp_path, record(A, [1]), record(B, [2]))
    sync.push(store, remote)
    whole = contents(store)
    shutil.rmtree(store.root / "box")
    (store.root / "benchmarks.json").unlink()
    assert contents(store) == whole and store.benchmarks()
    action(store, remote)
    assert len(list(store.root.glob("box/*.json"))) == 3 and pulled(tmp_path, remote) == whole


def test_a_valid_file_that_has_lost_a_case_gets_it_back(tmp_path, remote):
    store = save(tmp_path, record(A, [1, 2]))
    (path,) = store.root.glob("box/aaaa*")
    path.write_text(record(A, [3]).encode())
    sync.push(store, remote)
    assert pulled(tmp_path, remote) == {("box", A, LIST): 3, ("box", A, TENSOR): 2}


def test_whoever_takes_the_lock_ends_a_merge_that_conflicted(tmp_path, remote):
    sync.push(save(tmp_path / "other", record(A, [1, 2])), remote)
    store = save(tmp_path, record(A, [3]))
    with pytest.raises(GitError):
        store.repository.git(
            "pull", "--no-rebase", "--allow-unrelated-histories", remote.url, "results"
        )
    with store.locked():
        assert not any(b"<<<<<<<" in path.read_bytes() for path in store.root.glob("*/*.json"))
    sync.push(save(tmp_path, record(B, [4])), remote)
    assert sorted(pulled(tmp_path, remote).values()) == [2, 3, 4]


@pytest.mark.parametrize("has_a_copy", [False, True])
def test_a_damaged_file_that_an_earlier_release_pushed_gives_way(tmp_path, remote, has_a_copy):
    old = save(tmp_path / "old", record(A, [1, 2]))
    sync.push(old, remote)
    ours = Store(tmp_path / "ours/results")
    if has_a_copy:
        sync.pull(ours, remote)
    next(old.root.glob("box/aaaa*")).write_text("<<<<<<< HEAD\n")
    old.repository.git("commit", "--all", "-m", "Measure")
    old.repository.git("push", remote.url, "results")
    sync.pull(ours, remote)
    assert list(contents(ours).values()) == [1, 2]


def test_a_fault_of_ours_does_not_make_a_file_damaged(tmp_path, monkeypatch):
    store = save(tmp_path, record(A, [1]))
    before = sorted(store.root.glob("box/*"))
    monkeypatch.setattr("torchrl_asv.history.record._migrated", lambda note: note + 1)
    with pytest.raises(TypeError):
        contents(store)
    assert sorted(store.root.glob("box/*")) == before


def test_a_damaged_git_folder_never_reaches_the_repository_around_it(tmp_path, remote):
    git(tmp_path, "init")
    store = save(tmp_path, record(A, [1]))
    (store.root / ".git/HEAD").write_text("")
    sync.push(save(tmp_path, record(B, [2])), remote)
    assert git(tmp_path, "rev-list", "--all") == git(tmp_path, "ls-files") == ""
    assert list(pulled(tmp_path, remote).values()) == [1, 2]


def test_a_new_measurement_outlives_the_pruning_of_the_old_one(tmp_path, remote):
    one, other = save(tmp_path / "one", record(A, [1, 2])), Store(tmp_path / "other/results")
    sync.push(one, remote)
    sync.pull(other, remote)
    sync.push(save(tmp_path / "one", record(A, [3])), remote)
    removal.Removal(other, lambda *_: True).commit("all")
    sync.push(other, remote)
    assert pulled(tmp_path, remote) == {("box", A, LIST): 3}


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
    git(store.root, "config", "user.useConfigOnly", "true")
    nobody = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(shlex.split(output.partition("To undo: ")[2]), env=nobody, check=True)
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


def test_two_folders_exchange_results_case_by_case(tmp_path, remote):
    one = save(tmp_path / "one", record(A, [1]), record(B, [5]))
    sync.push(one, remote)
    other = Store(tmp_path / "other/.asv/results")
    with other.locked():
        sync.pull(other, remote)
    assert contents(other) == contents(one)
    save(tmp_path / "one", record(A, [1, 2]), record(B, [5, 6]))
    save(tmp_path / "other", record(A, [3]))
    removal.Removal(other, lambda found, *_: found.commit == B).commit("B")
    sync.push(one, remote)
    sync.push(other, remote)
    sync.pull(one, remote)
    expected = {("box", A, LIST): 3, ("box", A, TENSOR): 2, ("box", B, TENSOR): 6}
    assert contents(one) == contents(other) == expected
    assert git(tmp_path / "remote", "branch", "--format=%(refname:short)") == "results"
