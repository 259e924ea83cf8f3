"""Seeded sequences of commands, kills and damage, on two machines and one remote.

Whatever happens, a value that was pushed and not pruned stays on the remote, and each machine can
get it back.
"""

import contextlib
import itertools
import os
import random
import shutil

import pytest
from stored import BENCHMARK, FAMILY, contents, record

from torchrl_asv.git.command import git
from torchrl_asv.git.remote import Remote
from torchrl_asv.history import removal, repository, store, sync
from torchrl_asv.history.record import Record, case_name, kind_of
from torchrl_asv.history.store import Store
from torchrl_asv.suite.cases import Case, Suite
from torchrl_asv.support.errors import Error

STEPS = 30
COMMITS = [digit * 40 for digit in "abc"]
WIDE = BENCHMARK | {"params": [[str(number) for number in range(STEPS)]]}
SUITE = Suite(None, (Case(FAMILY, "area", WIDE, 0, ""),))
DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "noise": lambda path: path.write_bytes(b"\xff\x00<<<<<<< HEAD\n"),
    "other JSON": lambda path: path.write_text("{}"),
    "gone": lambda path: path.unlink(),
}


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
        self.pushed, self.pruned, self.log = {}, set(), []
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
        actions = [self.run, self.push, self.pull, self.prune, self.damage, self.wipe]
        (action,) = self.draw.choices(actions, weights=[8, 6, 3, 3, 5, 1])
        root = self.draw.choice(self.roots)
        self.steps_to_kill = self.draw.randrange(44) if self.draw.random() < 0.35 else None
        self.log.append(f"{action.__name__} on {root.parent.name}, kill: {self.steps_to_kill}")
        try:
            action(Store(root))
        except Killed:
            if (root / ".git").is_dir():
                (root / ".git/index.lock").touch()
        except Error as error:
            assert str(error).startswith(("There are no results", "No stored result")), self.log
        self.steps_to_kill = None

    def run(self, results):
        number = next(self.numbers)
        measured = record(self.draw.choice(COMMITS), [number + 1] * (number + 1), benchmark=WIDE)
        row = measured.rows[FAMILY]
        row.cells = {(str(number),): row.cells[str(number),]}
        with results.writing():
            results.register({"machine": "box"}, SUITE)
            results.add(measured)
            results.commit("Measure")

    def push(self, results):
        sync.push(results, self.remote)
        assert contents(results).items() <= self.on_remote().items(), self.log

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
            path.chmod(0o644)
            DAMAGE[how](path)

    def wipe(self, results):
        for path in results.root.glob("[!.]*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def on_remote(self):
        """Every file there must be valid."""
        found = {}
        if git(self.remote.url, "branch", "--list", "results"):
            for name in git(self.remote.url, "ls-tree", "-r", "--name-only", "results").split():
                stored = kind_of(name).decode(git(self.remote.url, "show", f"results:{name}"))
                for case, row, key in stored.cases() if isinstance(stored, Record) else ():
                    found[stored.machine, stored.commit, case] = row.cells[key].result
        return found

    def expected(self):
        return {key: value for key, value in self.pushed.items() if key not in self.pruned}


@pytest.fixture(autouse=True)
def fixed_dates(monkeypatch):
    """They decide git's hashes, and so which object is damaged."""
    identity = repository.identity
    monkeypatch.setattr(repository, "identity", lambda _: identity("2025-02-03T12:00:00Z"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("STORE_SEEDS", 8))))
def test_no_pushed_value_is_lost(tmp_path, monkeypatch, seed):
    world = World(tmp_path, seed, monkeypatch)
    for _ in range(STEPS):
        world.step()
        if world.log[-1].startswith("push"):
            now = world.on_remote()
            assert world.expected().items() <= now.items(), world.log
            world.pushed |= now
    for root in world.roots:
        world.run(Store(root))
        world.push(Store(root))
        world.pushed |= world.on_remote()
    assert world.expected() and world.expected().items() <= world.on_remote().items(), world.log
    for root in world.roots:
        world.pull(Store(root))
        with contextlib.chdir(root):
            shutil.rmtree(".git")  # the files themselves must be whole, for unmodified asv
        here, there = contents(Store(root)), world.on_remote()
        assert there.items() <= here.items(), world.log
        # A machine that had to set git's files aside cannot know what others have pruned.
        forgot = root.with_name("results.git.damaged").exists()
        assert here.keys() - there.keys() <= (world.pruned if forgot else set()), world.log
