"""A TorchRL history from published wheels: an ordinary source repository, a commit for each."""

import datetime
import email
import json
import shutil
import string
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.version import Version

from ..git.command import git, identity
from ..support import offline
from ..support.console import count, say
from ..support.errors import Error
from ..support.scratch import temporary_folder
from . import pairing
from .index import Index, Published, UnavailableError, unpack

# The built-in history: 0.7.0, then the last patch of each later series.
BUILT_IN = ("0.7.0", "0.8.1", "0.9.2", "0.10.1", "0.11.1", "0.12.0", "0.13.3", "0.14.1", "0.15.0")
FIRST_SUPPORTED = Version("0.5.0")
TEMPLATES = Path(__file__).with_name("history")
GENERATED = ("*.so", "*.pyd", "*.dylib", "version.py", "_version.py")
DOWNLOADS_AT_ONCE = 4


def tag(wheel: Published) -> str:
    return str(wheel) if wheel.nightly else f"v{wheel}"


def assemble(target: Path, versions: Sequence[str], index: Index, leave_out: bool = False) -> None:
    """Commits are in the order of publication, and the same wheels give the same hashes.

    With `leave_out`, a version that cannot be paired here is no error, and without an index the
    releases at hand take the place of `versions`.
    """
    wheels = sorted({parse(text) for text in versions})
    if leave_out and offline.without_index():
        at_hand = index.versions("torchrl", nightly=False)
        wheels = [wheel for wheel in at_hand if wheel.version >= FIRST_SUPPORTED]
        say(f"With PIP_NO_INDEX, {target} gets the releases at hand. Delete it to get others.")
    require_empty(target)
    say(f"Assembling a history of {count(len(wheels), 'published wheel')} in {target}")
    with temporary_folder(target.parent) as scratch:
        try:
            files = _downloaded(wheels, scratch / "own", index)
        except UnavailableError:  # an old release has no wheel for a new Python
            files = _downloaded(wheels, scratch / "common", index := index.for_sources())
        dated = sorted((_built_at(f), w, f) for w, f in zip(wheels, files, strict=True))
        draft = scratch / "repository"
        draft.mkdir()
        git(draft, "init", "--quiet", "--template=", "--initial-branch=main")
        for moment, wheel, file in dated:
            if not (tensordict := tensordict_of(wheel, index)):
                lack = lack_of_tensordict(wheel)
                if not leave_out:
                    raise Error(f"{lack}. Leave that version out.")
                say(f"  {lack}, so that version is left out")
                continue
            _write_tree(wheel, file, tensordict, draft)
            _commit(wheel, moment, draft)
            say(f"  {tag(wheel)}, paired with tensordict {tensordict}")
        if not (draft / "torchrl").exists():
            raise Error(
                "No release of TorchRL runs on this system. Set TORCHRL_REPO to a checkout."
            )
        draft.rename(target)


def require_empty(folder: Path) -> None:
    """And make its parent."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Error(f"{folder} exists and is not an empty folder. Name a new one.")
    folder.parent.mkdir(parents=True, exist_ok=True)


def lack_of_tensordict(wheel: Published) -> str:
    return f"No tensordict that goes with TorchRL {wheel} is published for this system"


def _downloaded(wheels: Sequence[Published], folder: Path, index: Index) -> list[Path]:
    with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
        return list(pool.map(lambda wheel: index.download(wheel, folder / tag(wheel)), wheels))


def parse(text: str) -> Published:
    wheel = Published.parse("torchrl", text)
    if wheel is None:
        raise Error(f"{text!r} is not a version. Write 0.14.1, or nightly-2026.8.10 for a nightly.")
    if wheel.version < FIRST_SUPPORTED:
        raise Error(f"TorchRL {wheel} is not supported. Name {FIRST_SUPPORTED} or a later one.")
    return wheel


def _built_at(file: Path) -> datetime.datetime:
    with zipfile.ZipFile(file) as archive:
        stamp = max(member.date_time for member in archive.infolist())
    return datetime.datetime(*stamp, tzinfo=datetime.UTC)


def tensordict_of(wheel: Published, index: Index) -> Published | None:
    if wheel.nightly:
        fitting = [nightly for nightly, _ in pairing.nightlies(index, wheel.date)]
    else:
        series = wheel.version.release[:2]
        published = index.versions("tensordict", nightly=False)
        fitting = [other for other in published if other.version.release[:2] == series]
    return fitting[0] if fitting else None


def _write_tree(wheel: Published, file: Path, tensordict: Published, draft: Path) -> None:
    unpack(file, "torchrl", file.parent)
    shutil.rmtree(draft / "torchrl", ignore_errors=True)
    (file.parent / "torchrl").rename(draft / "torchrl")
    for pattern in GENERATED:
        for path in (draft / "torchrl").glob(pattern):
            path.unlink()
    metadata = email.message_from_bytes(next(file.parent.glob("*.dist-info/METADATA")).read_bytes())
    needs = [need for need in metadata.get_all("Requires-Dist", []) if "extra ==" not in need]
    project = string.Template((TEMPLATES / "pyproject.toml.txt").read_text())
    texts = {
        "setup.py": (TEMPLATES / "setup.py.txt").read_text(),
        ".gitignore": (TEMPLATES / "gitignore.txt").read_text(),
        "pyproject.toml": project.substitute(dependencies=json.dumps(needs, indent=4)),
        "version.txt": f"{wheel.version}\n",
        pairing.RECORD: f"{tensordict}\n",
    }
    for licence in file.parent.glob("*.dist-info/**/LICENSE"):
        texts["LICENSE"] = licence.read_text()
    for name, text in texts.items():
        (draft / name).write_text(text)


def _commit(wheel: Published, moment: datetime.datetime, draft: Path) -> None:
    env = identity(moment.isoformat())
    git(draft, "add", "--all", "--force")
    git(draft, "commit", "--quiet", "--no-gpg-sign", "-m", f"TorchRL {wheel}", env=env)
    git(draft, "tag", "--no-sign", tag(wheel), env=env)
