"""A TorchRL repository, read and never written: its work tree, index and refs stay as they are."""

import datetime
import difflib
import re
import shlex
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

from ..support.console import say
from ..support.errors import Error
from ..support.hashing import digest
from ..support.processes import OFFLINE
from ..support.scratch import temporary_folder
from . import links
from .command import GitError, git

URL = re.compile(r"^([a-z][a-z0-9+]*://|[\w.-]+@[\w.-]+:)")
WORKTREE = "WORKTREE"
# A line with more commits of its own is taken for main, of which the remote has an old state.
LONGEST_BRANCH = 200
DEFAULT_BRANCHES = ("main", "master")
# What building TorchRL in place leaves behind. It never enters a Build, even when git holds it.
BUILT = re.compile(r"^build/|\.egg-info/|/__pycache__/|\.(so|pyd|dylib|o|pyc)$")
RELEASE_REF = re.compile(r"^refs/(tags/v\d+\.\d+\.\d+\w*|(heads|remotes/[^/]+)/release/.+)$")


def without_credentials(location: str) -> str:
    return re.sub(r"://[^/@\s]+@", "://", location)


class Repository:
    def __init__(self, path: Path, location: str | None = None, package: str = "torchrl") -> None:
        """`location` is what the user called it, where that is not its path."""
        self.path = path
        self.worktree_hash: str | None = None
        self._own_objects: Path | None = None
        self.location = without_credentials(location or str(path))
        remedy = "Set TORCHRL_REPO, or `repo` in asv.conf.json, to a TorchRL checkout or git URL."
        if not path.is_dir():
            raise Error(f"There is no folder {path}. {remedy}")
        if not (self.has_work_tree or (path / "objects").is_dir()):
            raise Error(f"{path} is not the top of a git repository. {remedy}")
        if not self.git("rev-list", "--all", "-n", "1", "--", f"{package}/__init__.py"):
            raise Error(
                f"{self.location} is not TorchRL: no commit has a {package} package. {remedy}"
            )

    @classmethod
    def mirror(cls, url: str, mirrors: Path, *, fetch: bool) -> "Repository":
        """Each URL has a mirror of its own, so an edited URL never reads the old one's commits."""
        path = mirrors / digest(url)
        # The site's branch of pytorch/rl holds over a gigabyte.
        update = ["fetch", "--prune", "--", url, "+refs/*:refs/*", "^refs/heads/gh-pages"]
        try:
            if not path.exists():
                say(f"Cloning {without_credentials(url)}")
                with temporary_folder(mirrors) as draft:
                    clone = Path(draft, "clone")
                    git(mirrors, "clone", "--bare", "--single-branch", "--", url, clone)
                    git(clone, *update)
                    clone.rename(path)
            elif fetch:
                say(f"Fetching {without_credentials(url)}")
                git(path, *update)
        except GitError as error:
            if not (path.exists() and OFFLINE.search(str(error))):
                message = f"Cannot read {url}. Check the URL and your access to it. {error}"
                raise Error(without_credentials(message)) from None
            say("It is out of reach, so its branches are as they were when last fetched.")
        return cls(path, url)

    def git(self, *arguments: str | Path, env: dict[str, str] | None = None) -> str:
        own = {"GIT_OBJECT_DIRECTORY": str(self._own_objects)} if self._own_objects else {}
        return git(self.path, *arguments, env=own | (env or {}))

    def refs(self, fields: str, *options: str) -> list[str]:
        """A line in the format `fields` for each ref that the options choose."""
        return self.git("for-each-ref", f"--format={fields}", *options).splitlines()

    @property
    def main_refs(self) -> list[str]:
        refs = self.refs("%(refname)")
        return [r for r in refs if re.fullmatch(r"refs/(heads|remotes/[^/]+)/(main|master)", r)]

    @property
    def has_work_tree(self) -> bool:
        return (self.path / ".git").exists()

    @cached_property
    def common_folder(self) -> Path:
        return (self.path / self.git("rev-parse", "--git-common-dir")).resolve()

    @property
    def objects(self) -> Path:
        return self._own_objects or self.common_folder / "objects"

    def write_objects_to(self, folder: Path) -> None:
        """From here on, new objects go to `folder`, and are read together with the repository's."""
        if folder != self._own_objects:
            (folder / "info").mkdir(parents=True)
            (folder / "info/alternates").write_text(f"{self.objects}\n")
            self._own_objects = folder

    def commit(self, revision: str) -> "Commit":
        try:
            known = self.git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
            return Commit(self, known, revision)
        except GitError:
            names = self.refs("%(refname:short)")
            near = [name for name in names if name.endswith(f"/{revision}")]
            near = near or [name for name in names if {name, revision} == set(DEFAULT_BRANCHES)]
            near = near or difflib.get_close_matches(revision, names)
            hint = f"Did you mean {' or '.join(near)}?" if near else "Check the name, or fetch it."
            raise Error(f"{self.location} has no revision {revision!r}. {hint}") from None

    def has(self, known: str) -> bool:
        try:
            self.git("cat-file", "-e", "--end-of-options", f"{known}^{{commit}}")
        except GitError:
            return False
        return True

    def ordered(self) -> list[str]:
        """Every commit, by date, and none before its parents."""
        return self.git("rev-list", "--all", "--date-order", "--reverse").split()

    def tags(self) -> dict[str, str]:
        """The commit of each tag that names one."""
        fields = "%(refname:strip=2) %(objecttype) %(objectname) %(*objecttype) %(*objectname)"
        rows = map(str.split, self.refs(fields, "refs/tags"))
        return {row[0]: row[-1] for row in rows if row[-2] == "commit"}

    def hashes(self, range_spec: str, *paths: str) -> list[str]:
        """A range's first-parent line, newest first; with `paths`, the commits that change them."""
        try:
            words = shlex.split(range_spec)
            return self.git("rev-list", "--first-parent", *words, "--", *paths).split()
        except (GitError, ValueError) as error:
            for word in range_spec.split():
                for name in re.split(r"\.{2,3}", word.lstrip("^").removesuffix("^!")):
                    if name and not name.startswith("-"):
                        self.commit(name)
            reason = str(error).splitlines()[0]
            raise Error(
                f"{range_spec!r} is not a range of commits, such as A..B or A^!: {reason}"
            ) from None


@dataclass(frozen=True)
class Commit:
    repository: Repository
    hash: str
    # The name that the user gave it.
    typed: str = field(default="", compare=False)

    @property
    def revision(self) -> str:
        """How a command names it again."""
        return WORKTREE if self.hash == self.repository.worktree_hash else self.hash[:12]

    @cached_property
    def label(self) -> str:
        if self.revision == WORKTREE:
            return WORKTREE
        if self.typed not in ("", "HEAD", "@") and not self.typed.startswith(self.hash[:4]):
            return f"{self.hash[:8]} <{self.typed}>"
        tags_first = ("--sort=-refname", "refs/tags", "refs/heads")
        names = self.repository.refs("%(refname:short)", f"--points-at={self.hash}", *tags_first)
        return f"{self.hash[:8]} <{names[0]}>" if names else self.hash[:8]

    @cached_property
    def date(self) -> datetime.date:
        """The committer's date, in UTC."""
        return datetime.datetime.fromtimestamp(self.timestamp, datetime.UTC).date()

    @cached_property
    def timestamp(self) -> int:
        return int(self.repository.git("rev-list", "-1", "--timestamp", self.hash).split()[0])

    @cached_property
    def about(self) -> dict[str, str]:
        options = ["-1", "--no-show-signature", "--format=%an%n%s"]
        author, _, subject = self.repository.git("log", *options, self.hash, "--").partition("\n")
        return {"subject": subject, "author": author}

    @cached_property
    def files(self) -> dict[str, str]:
        """The id of each file's content, by path."""
        rows = self.repository.git("ls-tree", "-r", "-z", "--full-tree", self.hash).split("\0")
        entries = (row.split("\t", 1) for row in rows if row)
        return {path: head.split()[2] for head, path in entries if not BUILT.search(path)}

    @cached_property
    def package_tree(self) -> str:
        return self.repository.git("rev-parse", f"{self.hash}:torchrl")

    def read(self, path: str) -> str:
        """A file's text; empty where there is none."""
        blob = self.files.get(path)
        return self.repository.git("cat-file", "blob", blob) if blob else ""

    def parent(self) -> "Commit | None":
        """Its first one."""
        line = self.repository.hashes(f"--max-count=2 {self.hash}")
        return Commit(self.repository, line[1]) if len(line) == 2 else None

    def fork_point(self) -> "Commit | None":
        """Where its line left the published main branch. None if it is on that, or on a release."""
        mains = self.repository.main_refs
        published = [ref for ref in mains if ref.startswith("refs/remotes/")] or mains
        own = self.repository.hashes(f"{self.hash} --not {' '.join(published)}")
        if not (published and 0 < len(own) <= LONGEST_BRANCH) or self.on_release_branch():
            return None
        return Commit(self.repository, own[-1]).parent()

    def on_release_branch(self) -> bool:
        """Whether its line left main for a release, as against being main or a branch of it."""
        mains = self.repository.main_refs
        # With no main to compare with, as in a clone of one tag, only the commit itself can tell.
        own = self.repository.git("rev-list", self.hash, "--not", *mains).split() if mains else []
        if mains and not own:
            return False
        holding = f"--contains={own[-1]}" if own else f"--points-at={self.hash}"
        return any(map(RELEASE_REF.match, self.repository.refs("%(refname)", holding)))

    def export(self, folder: Path, subtree: str = "") -> None:
        """Write its files, or those of one subtree, into `folder`."""
        folder.mkdir(parents=True)
        with temporary_folder(folder.parent) as temporary:
            env = {"GIT_INDEX_FILE": f"{temporary}/index", "GIT_WORK_TREE": str(folder)}
            self.repository.git("read-tree", f"{self.hash}:{subtree}", env=env)
            self.repository.git("checkout-index", "--all", env=env)
        links.confine(folder, self.repository.path, subtree)
        for path in list(folder.rglob("*")):
            name = PurePath(subtree, path.relative_to(folder)).as_posix()
            if BUILT.search(name) and path.is_file():
                path.unlink()

    def checkout(self, folder: Path) -> None:
        """A checkout of its own, since TorchRL's build asks git for the hash and writes files."""
        self.export(folder)
        git(folder, "init", "--quiet", "--template=")
        common = self.repository.common_folder
        (folder / ".git/objects/info/alternates").write_text(f"{self.repository.objects}\n")
        if (common / "shallow").exists():
            shutil.copy(common / "shallow", folder / ".git")
        git(folder, "update-ref", "--no-deref", "HEAD", self.hash)
        git(folder, "reset", "--quiet")
