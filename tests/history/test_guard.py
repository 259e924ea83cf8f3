"""Only a prune deletes: what hands, links, reruns and other machines cannot take away."""

import json
import math
import shutil

import pytest
from stored import BENCHMARK, FAMILY, LIST, TENSOR, contents, pulled, record, save

from torchrl_asv.git.command import git
from torchrl_asv.git.remote import Remote
from torchrl_asv.history import sync
from torchrl_asv.history.cells import Cell, Check, MeasureCheck
from torchrl_asv.history.removal import Removal
from torchrl_asv.history.store import Store
from torchrl_asv.report.removal import IDENTITY
from torchrl_asv.stats.measures import Measure
from torchrl_asv.stats.rule import Verdict
from torchrl_asv.support.errors import Error

A, B, C = "a" * 40, "b" * 40, "c" * 40
FILE = "box/aaaaaaaa-env-2.13.0.json"
FIRST = ("'list'",)
SLOWER = Check(Verdict.SLOWER, B)
GARBAGE = MeasureCheck(Measure.GARBAGE, B, Verdict.SLOWER, 1.0, 9.0)


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "remote")
    return Remote.named(str(tmp_path / "remote"))


def measured(values, checks=(), measures=(), version="1", started_at=0):
    """Commit A's record. The findings are of its first case."""
    found = record(A, values, benchmark=BENCHMARK | {"version": version})
    row = found.rows[FAMILY]
    row.facts["started_at"] = started_at
    row.cells[FIRST].checks, row.cells[FIRST].measures = checks, measures
    return found


def first_cell(store):
    ((_, found),) = (each for each in store.records("box", [A]) if each[0] == store.root / FILE)
    return found.rows[FAMILY].cells[FIRST]


def by_hand(store, *arguments):
    git(store.root, *IDENTITY.split(), *arguments)


def on_remote(remote):
    return git(remote.url, "ls-tree", "-r", "results")


def two_machines(folder, remote, *shared):
    """Both have pulled `shared`."""
    one, other = save(folder / "one", *shared), save(folder / "other")
    sync.push(one, remote)
    sync.pull(other, remote)
    return one, other


def exchange(remote, *stores):
    for store in (*stores, *stores):
        sync.push(store, remote)


def linked(name, target=None):
    """Moves it to another disk, and links it back or to `target`."""

    def harm(root):
        moved = (root / name).rename(root.parent / "disk")
        (root / name).symlink_to(target or moved)

    return harm


def edited(change):
    def harm(root):
        data = json.loads((root / FILE).read_text())
        change(data, data["results"][FAMILY], data["torchrl_asv"]["cases"][LIST])
        (root / FILE).write_text(json.dumps(data))

    return harm


def copied(source, target=FILE):
    return lambda root: shutil.copy(root / source, root / target)


def replaced(name, make):
    def harm(root):
        (root / name).rename(root.parent / "away")
        make(root / name)

    return harm


HARMS = {
    "a linked machine": linked("box"),
    "a linked file": linked(FILE),
    "a linked list of benchmarks": linked("benchmarks.json"),
    "a dangling folder": linked("box", "/no/such/disk"),
    "a dangling file": linked(FILE, "nothing.json"),
    "a link to itself": linked("box", "box"),
    "a link to a neighbour": linked(FILE, "bbbbbbbb-env-2.13.0.json"),
    "a link to another machine": linked("box", "other"),
    "a second name for a machine": lambda root: (root / "latest").symlink_to("box"),
    "a renamed machine": lambda root: (root / "box").rename(root / "new"),
    "a file for a folder": replaced("box", lambda path: path.write_text("")),
    "a folder for a file": replaced(FILE, lambda path: path.mkdir() or (path / "a").touch()),
    "another commit's file": copied("box/bbbbbbbb-env-2.13.0.json"),
    "another machine's file": copied("other/aaaaaaaa-env-2.13.0.json"),
    "another environment's file": copied("box/aaaaaaaa-env-2.14.0.json"),
    "another machine's description": copied("other/machine.json", "box/machine.json"),
    "a copy under a new name": copied(FILE, "box/cccccccc-env-2.13.0.json"),
    "null": edited(lambda _, row, __: row[0].__setitem__(0, None)),
    "all null": edited(lambda _, row, __: row.__setitem__(0, None)),
    "a skip": edited(lambda _, row, __: row[0].__setitem__(0, math.nan)),
    "infinity": edited(lambda _, row, __: row[0].__setitem__(0, math.inf)),
    "another version": edited(lambda _, row, __: row.__setitem__(2, "2")),
    "no version": edited(lambda _, row, __: row.__setitem__(2, None)),
    "a hash that starts alike": edited(lambda data, *_: data.update(commit_hash="a" * 39 + "b")),
    "no results": edited(lambda data, *_: data["results"].clear()),
    "no notes": edited(lambda data, *_: data.pop("torchrl_asv")),
    "no check": edited(lambda _, __, note: (note.pop("checks"), note.pop("check"))),
    "no measure": edited(lambda _, __, note: note.pop("measures")),
    "no benchmarks": lambda root: (root / "benchmarks.json").write_text('{"version": 2}'),
}


@pytest.fixture
def store(tmp_path, remote):
    """It has pushed two commits, two machines and two environments."""
    others = record(B, [3, 4]), record(A, [5, 6], "other"), record(A, [7, 8], torch="2.14.0")
    sync.push(found := save(tmp_path, measured([1, 2], (SLOWER,), (GARBAGE,)), *others), remote)
    return found


@pytest.mark.parametrize("committed", [False, True], ids=["on disk", "committed by hand"])
@pytest.mark.parametrize("harm", HARMS)
def test_a_push_restores_what_was_harmed(store, remote, harm, committed):
    files = {path: json.loads(path.read_text()) for path in store.root.rglob("*.json")}
    whole, cell = contents(store), first_cell(store)
    HARMS[harm](store.root)
    if committed:
        by_hand(store, "add", "--all")
        by_hand(store, "commit", "-m", "Tidy up")
    else:
        reader = Store(store.root)
        assert (contents(reader), first_cell(reader)) == (whole, cell)
    sync.push(Store(store.root), remote)
    assert not any(path.is_symlink() for path in store.root.rglob("*"))
    assert {path: json.loads(path.read_text()) for path in store.root.rglob("*.json")} == files
    names = git(remote.url, "ls-tree", "-r", "--name-only", "results").split()
    pushed = {store.root / n: json.loads(git(remote.url, "show", f"results:{n}")) for n in names}
    assert pushed == files


def test_a_harmed_file_is_kept_beside_the_restored_one(store, remote):
    HARMS["null"](store.root)
    harmed = (store.root / FILE).read_text()
    sync.push(store, remote)
    assert (store.root / f"{FILE}.damaged").read_text() == harmed


def test_new_results_behind_a_link_are_pushed_and_its_target_is_left_alone(store, remote, tmp_path):
    linked("box")(store.root)
    new = record(C, [9])
    (store.root / new.name).write_text(new.encode())
    behind = {path: path.read_text() for path in (store.root.parent / "disk").iterdir()}
    sync.push(store, remote)
    assert pulled(tmp_path, remote)["box", C, LIST] == 9
    assert {path: path.read_text() for path in (store.root.parent / "disk").iterdir()} == behind


def test_the_whole_folder_may_be_a_link_while_its_disk_is_there(store, remote, tmp_path):
    whole = contents(store)
    store.root.symlink_to(disk := store.root.rename(tmp_path / "disk"))
    sync.push(save(tmp_path, record(C, [9])), remote)
    assert store.root.is_symlink() and pulled(tmp_path, remote) == whole | {("box", C, LIST): 9}
    disk.rename(tmp_path / "unmounted")
    with pytest.raises(Error, match="Mount its disk"):
        sync.push(store, remote)


@pytest.mark.parametrize("harm", ["a linked machine", "null", "another commit's file", "no check"])
def test_a_loss_that_an_earlier_release_pushed_is_undone(store, remote, tmp_path, harm):
    sync.pull(other := Store(tmp_path / "other/results"), remote)
    before = on_remote(remote)
    HARMS[harm](store.root)
    store.repository.git("add", "--all")
    store.repository.git("commit", "-m", "Measure")
    store.repository.git("push", remote.url, "results")
    sync.pull(other, remote)
    assert (first_cell(other).result, first_cell(other).checks) == (1, (SLOWER,))
    sync.push(other, remote)
    assert on_remote(remote) == before


def test_a_reset_by_hand_takes_nothing_from_the_remote(store, remote, tmp_path):
    sync.push(save(tmp_path, record(C, [9])), remote)
    whole = contents(store)
    by_hand(store, "reset", "--hard", "HEAD~1")
    sync.push(store, remote)
    assert contents(store) == pulled(tmp_path, remote) == whole


@pytest.mark.parametrize("shared", [[], [record(A, [None])]], ids=["apart", "from a failure"])
@pytest.mark.parametrize("value_first", [True, False])
@pytest.mark.parametrize(
    "lesser", [Cell(reason="it does not build", builds=1), Cell(result=math.nan, reason="absent")]
)
def test_a_value_wins_over_what_another_machine_has(tmp_path, remote, shared, value_first, lesser):
    one, other = two_machines(tmp_path, remote, *shared)
    failed = record(A, [None])
    failed.rows[FAMILY].cells[FIRST] = lesser
    save(tmp_path / "one", record(A, [1]))
    save(tmp_path / "other", failed)
    exchange(remote, *((one, other) if value_first else (other, one)))
    assert contents(one) == contents(other) == pulled(tmp_path, remote) == {("box", A, LIST): 1}


def test_a_failure_keeps_the_value_where_the_users_repository_tracks_it(tmp_path):
    git(tmp_path, "init")
    (tmp_path / ".asv/results").mkdir(parents=True)
    (tmp_path / ".asv/results/README").touch()
    git(tmp_path, "add", "--all")
    store = save(tmp_path, record(A, [1, 2]))
    assert store.add(record(A, [None, 3])) == [LIST]
    assert list(contents(store).values()) == [1, 3] and not store.repository.exists


def test_two_machines_findings_on_one_cell_are_all_kept(tmp_path, remote):
    undecided = Check(Verdict.UNDECIDED, B)
    one, other = two_machines(tmp_path, remote, measured([1], (undecided,)))
    memory = MeasureCheck(Measure.MEMORY, B, Verdict.UNDECIDED, 1.0, 2.0)
    save(tmp_path / "one", measured([2], (SLOWER,), (GARBAGE,)))
    save(tmp_path / "other", measured([1], (Check(Verdict.SAME, C),), (memory,)))
    exchange(remote, one, other)
    for cell in map(first_cell, (one, other)):
        assert (cell.result, cell.checks) == (2, (Check(Verdict.SAME, C), SLOWER))
        assert set(cell.measures) == {GARBAGE, memory}


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_verdicts_on_one_span_both_stay_and_slower_is_the_last(tmp_path, remote, order):
    same = Check(Verdict.SAME, B)
    one, other = (
        save(tmp_path / name, measured([1], (check,)))
        for name, check in (("one", SLOWER), ("other", same))
    )
    exchange(remote, *(one, other)[::order])
    assert first_cell(one).checks == first_cell(other).checks == (same, SLOWER)


def test_a_prune_reaches_other_machines_and_lets_a_failure_be_stored(tmp_path, remote):
    one, other = two_machines(tmp_path, remote, measured([1, 2], (SLOWER,)))
    Removal(one, lambda *_: True).commit("all")
    save(tmp_path / "one", record(A, [None]))
    save(tmp_path / "other", record(B, [3]))
    exchange(remote, one, other)
    assert contents(one) == contents(other) == {("box", A, LIST): None, ("box", B, LIST): 3}
    assert first_cell(other).checks == ()


def test_a_prune_of_asvs_own_failures_reaches_other_machines(tmp_path, remote):
    raw = record(A, [None, None])
    raw.about = {}
    one, other = two_machines(tmp_path, remote, raw)
    assert len(contents(other)) == 2
    Removal(one, lambda *_: True).commit("all")
    exchange(remote, one, other)
    assert contents(other) == {}


def test_a_prune_takes_only_what_it_names(tmp_path, remote):
    one, other = two_machines(tmp_path, remote, record(A, [1, 2]), record(B, [3]))
    removal = Removal(one, lambda found, _, key: (found.commit, key) == (A, FIRST))
    edited(lambda _, row, __: row[0].__setitem__(1, None))(one.root)
    next(one.root.glob("box/bbbb*")).unlink()
    removal.commit("one")
    exchange(remote, one, other)
    assert contents(other) == {("box", A, TENSOR): 2, ("box", B, LIST): 3}


def test_reverts_reach_other_machines(tmp_path, remote):
    one, other = two_machines(tmp_path, remote, record(A, [1]))
    last = Removal(one, lambda *_: True).commit("all")
    exchange(remote, one, other)
    for expected in ({("box", A, LIST): 1}, {}):
        by_hand(one, "revert", "--no-edit", last)
        last = one.repository.head()
        exchange(remote, one, other)
        assert contents(one) == contents(other) == expected


def test_a_new_version_restarts_everywhere_and_an_old_copy_does_not_undo_it(tmp_path, remote):
    one, other = two_machines(tmp_path, remote, measured([1, 2], (SLOWER,)))
    backup = (one.root / FILE).read_text()
    save(tmp_path / "one", measured([None], version="2", started_at=1))
    exchange(remote, one, other)
    (other.root / FILE).write_text(backup)
    exchange(remote, other, one)
    assert contents(one) == contents(other) == {("box", A, LIST): None}
    assert first_cell(one).checks == ()


def test_a_new_recipe_restarts_its_case(tmp_path):
    old, new = measured([1, 2], (SLOWER,)), record(A, [None])
    old.rows[FAMILY].cells[FIRST].recipe, new.rows[FAMILY].cells[FIRST].recipe = "a", "b"
    save(tmp_path, old)
    store = save(tmp_path, new)
    assert list(contents(store).values()) == [None, 2] and first_cell(store).checks == ()


@pytest.mark.parametrize("value_first", [True, False])
@pytest.mark.parametrize(("version", "recipe"), [("2", "a"), ("1", "b")])
def test_a_failed_build_restarts_nothing(tmp_path, remote, value_first, version, recipe):
    """The machine that could not build has another release of the suite."""
    good, failed = measured([1]), measured([None], version=version, started_at=1)
    good.rows[FAMILY].cells[FIRST].recipe = "a"
    failed.rows[FAMILY].cells[FIRST] = Cell(reason="it does not build", builds=1, recipe=recipe)
    stores = [(save(tmp_path / "one", good), "1"), (save(tmp_path / "other", failed), version)]
    for store, current in (stores if value_first else stores[::-1]) * 2:
        sync.push(store, remote, {FAMILY: current})
    assert pulled(tmp_path, remote) == {("box", A, LIST): 1}
    assert contents(save(tmp_path / "one", failed)) == {("box", A, LIST): 1}
