"""Seeded sequences of commands, kills and damage, on two machines and one remote.

Whatever happens, a value or a finding that was pushed and not pruned stays on the remote, and each
machine can get it back. So does one that was only committed, while git's own files are unharmed.
"""

import contextlib
import itertools
import math
import os
import random
import shutil

import pytest
from stored import BENCHMARK, FAMILY, cell, contents, record

from torchrl_asv.git.command import git
from torchrl_asv.git.remote import Remote
from torchrl_asv.history import removal, repository, store, sync
from torchrl_asv.history.cells import Cell, Check, MeasureCheck
from torchrl_asv.history.record import DamagedError, Record, case_name, decoded, kind_of
from torchrl_asv.history.store import Store
from torchrl_asv.stats.measures import Measure
from torchrl_asv.stats.rule import Verdict
from torchrl_asv.suite.cases import Case, Suite
from torchrl_asv.support.errors import Error

STEPS = 40
COMMITS = [digit * 40 for digit in "abc"]
WIDE = BENCHMARK | {"params": [[str(number) for number in range(STEPS + 2)]]}
SUITE = Suite(None, (Case(FAMILY, "area", WIDE, 0, ""),))
DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "noise": lambda path: path.write_bytes(b"\xff\x00<<<<<<< HEAD\n"),
    "other JSON": lambda path: path.write_text("{}"),
    "gone": lambda path: path.unlink(),
}
LESSER = {
    "failed build": Cell(reason="it does not build", builds=1),
    "failure": Cell(reason="OSError"),
    "skip": Cell(result=math.nan, reason="API absent"),
}


def facts(records):
    """Each value and finding, after its machine, commit and case."""
    return {
        ((each.machine, each.commit, name), fact)
        for each in records
        for name, row, key in each.cases()
        for fact in (row.cells[key].value, *row.cells[key].checks, *row.cells[key].measures)
        if fact is not None
    }


def facts_in(results):
    return facts(each for _, each in results.records())


class Killed(BaseException):
    pass


class World:
    """Each run stores a case that no other run does, so that no value replaces another."""

    def __init__(self, folder, seed, monkeypatch):
        git(folder, "init", "--bare", "--template=", "remote")
        self.remote = Remote.named(str(folder / "remote"))
        self.roots = [folder / name / "results" for name in ("one", "other")]
        self.draw = random.Random(seed)
        self.numbers = itertools.count()
        self.pushed, self.pruned, self.log = set(), set(), []
        self.committed = {root: set() for root in self.roots}
        # The folders where one of git's own files was damaged, which may show much later.
        self.harmed = set()
        # The commit and the number of each case that a run was about.
        self.measured = []
        self.steps_to_kill = None
        for module, name in ((repository, "git"), (store, "replace_text"), (Remote, "_git")):
            monkeypatch.setattr(module, name, self.mortal(getattr(module, name)))
        monkeypatch.setattr("torchrl_asv.git.remote.random.uniform", lambda *_: 0)

    def mortal(self, function):
        """A kill comes just before or just after a write or a git command."""

        def countdown():
            if self.steps_to_kill is not None:
                self.steps_to_kill -= 1
                if self.steps_to_kill < 0:
                    raise Killed

        def wrapped(*arguments, **options):
            countdown()
            result = function(*arguments, **options)
            countdown()
            return result

        return wrapped

    def step(self):
        weights = {self.run: 8, self.push: 8, self.pull: 4, self.prune: 2, self.fail: 4}
        weights |= {self.find: 4, self.damage: 4, self.link: 2, self.swap: 2, self.edit: 2}
        weights |= {self.wipe: 1}
        (action,) = self.draw.choices(list(weights), list(weights.values()))
        root = self.draw.choice(self.roots)
        self.steps_to_kill = self.draw.randrange(70) if self.draw.random() < 0.35 else None
        self.log.append(f"{action.__name__} on {root.parent.name}, kill: {self.steps_to_kill}")
        try:
            action(Store(root))
        except Killed:
            if (root / ".git").is_dir():
                (root / ".git/index.lock").touch()
        except Error as error:
            assert str(error).startswith(("There are no results", "No stored result")), self.log
        self.steps_to_kill = None

    def keep(self, results, commit, number, result):
        measured = record(commit, [], benchmark=WIDE)
        measured.rows[FAMILY].cells[str(number),] = result
        with results.writing():
            results.register({"machine": "box"}, SUITE)
            results.add(measured)
            results.commit("Measure")
        self.committed[results.root] |= facts([measured])

    def run(self, results):
        commit, number = self.draw.choice(COMMITS), len(self.measured)
        self.measured.append((commit, number))
        self.keep(results, commit, number, cell(number + 1))

    def fail(self, results):
        """At a case that either machine has measured."""
        if self.measured:
            lesser = self.draw.choice(list(LESSER.values()))
            self.keep(results, *self.draw.choice(self.measured), lesser)

    def find(self, results):
        """A check or a measure's finding that no other step makes, on one of the first cases."""
        if self.measured:
            commit, number = self.draw.choice(self.measured[:3])
            found, since = cell(number + 1), str(next(self.numbers))
            if self.draw.random() < 0.5:
                found.add_check(Check(Verdict.SLOWER, since))
            else:
                found.add_measure(MeasureCheck(Measure.GARBAGE, since, Verdict.SLOWER, 1.0, 2.0))
            self.keep(results, commit, number, found)

    def push(self, results):
        sync.push(results, self.remote)
        there = self.on_remote()
        assert facts_in(results) == there, self.log
        if results.root not in self.harmed:
            assert self.unpruned(self.committed[results.root]) <= there, self.log

    def pull(self, results):
        sync.pull(results, self.remote)

    def prune(self, results):
        with results.locked():
            stored = sorted(contents(results))
        doomed = self.draw.sample(stored, min(len(stored), 2))
        self.pruned.update(doomed)

        def goes(found, family, combination):
            return (found.machine, found.commit, case_name(family, combination)) in doomed

        removal.Removal(results, goes).commit("some")

    def damage(self, results):
        """To a result file or to one of git's own."""
        files = sorted(path for path in results.root.rglob("*") if path.is_file())
        objects = [path for path in files if "objects" in path.parts]
        of_git = [path for path in files if ".git" in path.parts and path not in objects]
        ours = [path for path in files if ".git" not in path.parts]
        if group := self.draw.choice([ours, ours, ours, of_git, objects]):
            path, how = self.draw.choice(group), self.draw.choice(list(DAMAGE))
            self.log[-1] += f": {path.relative_to(results.root)} {how}"
            if group is not ours:
                self.harmed.add(results.root)
            path.chmod(0o644)
            DAMAGE[how](path)

    def link(self, results):
        """A file, a machine's folder or the whole folder moves to a disk, which may be gone."""
        if files := self.result_files(results):
            file = self.draw.choice(files)
            path = self.draw.choice([file, file.parent, file.parent, results.root])
            disk = path.rename(results.root.with_name(f"disk {next(self.numbers)}"))
            is_gone = path != results.root and self.draw.random() < 0.3
            self.log[-1] += f": {path.name}, gone: {is_gone}"
            path.symlink_to(disk / "gone" if is_gone else disk)

    def swap(self, results):
        """One commit's file is copied over another's."""
        if len(files := self.result_files(results)) > 1:
            shutil.copy(*self.draw.sample(files, 2))

    def edit(self, results):
        """By hand, a case loses its value and its findings."""
        if files := self.result_files(results):
            path = self.draw.choice(files)
            with contextlib.suppress(DamagedError):
                found = Record.decode(path.read_bytes())
                _, row, key = self.draw.choice(list(found.cases()))
                row.cells[key] = self.draw.choice(list(LESSER.values()))
                path.write_text(found.encode())

    def wipe(self, results):
        for path in results.root.glob("[!.]*"):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()

    def result_files(self, results):
        return sorted(path for path in results.root.glob("box/*-*.json") if path.is_file())

    def on_remote(self):
        """Every file there must be valid, and under its own name."""
        if not git(self.remote.url, "branch", "--list", "results"):
            return set()
        files = (
            decoded(name, git(self.remote.url, "show", f"results:{name}"), kind_of(name))
            for name in git(self.remote.url, "ls-tree", "-r", "--name-only", "results").split()
        )
        return facts(file for file in files if isinstance(file, Record))

    def unpruned(self, found):
        return {(case, fact) for case, fact in found if case not in self.pruned}


@pytest.fixture(autouse=True)
def fixed_dates(monkeypatch):
    """They decide git's hashes, and so which object is damaged."""
    identity = repository.identity
    monkeypatch.setattr(repository, "identity", lambda: identity("2025-02-03T12:00:00Z"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("STORE_SEEDS", 8))))
def test_only_a_prune_deletes(tmp_path, monkeypatch, seed):
    world = World(tmp_path, seed, monkeypatch)
    for _ in range(STEPS):
        world.step()
        if world.log[-1].startswith("push"):
            now = world.on_remote()
            assert world.unpruned(world.pushed) <= now, world.log
            world.pushed |= now
    for root in world.roots:
        world.run(Store(root))
        world.push(Store(root))
        world.pushed |= world.on_remote()
    there = world.on_remote()
    assert there and world.unpruned(world.pushed) <= there, world.log
    for root in world.roots:
        world.pull(Store(root))
        with contextlib.chdir(root):
            shutil.rmtree(".git")  # the files themselves must be whole, for unmodified asv
        here = facts_in(Store(root))
        assert there <= here, world.log
        # A machine that had to set git's files aside cannot know what others have pruned.
        forgot = root.with_name("results.git.damaged").exists()
        assert (world.unpruned(here) if forgot else here) <= there, world.log
