"""Head as it would be without its renames, so that a new name is no change."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from ..support.hashing import digest
from .files import File
from .source import Source, split
from .spellings import Spellings

WORD = re.compile(rb"\w+")


def without_renames(base: Source, head: Source, paths: Collection[str]) -> Source:
    """`paths` are the files that differ.

    A rename replaces a word everywhere, by one that base has nowhere. Any other could change which
    method overrides which. Code that puts either name together may then find another function.
    """
    renames = _candidates(base, head, paths)
    if not (renames and (renames := _unchanged(base, _reworded(head, paths, renames), renames))):
        return head
    old_code, new_code = _code(base, paths), _code(head, paths)
    same_code = _code(base, base.files.keys() - set(paths))
    before, after, elsewhere = map(_words, (old_code, new_code, same_code))
    spellings = Spellings([*old_code, *new_code, *same_code])
    whole = {
        new: old
        for new, old in renames.items()
        if not (before[_word(new)] or after[_word(old)])
        and not (elsewhere[_word(new)] or elsewhere[_word(old)])
        # A method that nothing here names may be one that torch calls.
        and before[_word(old)] > 1
        and not any(spellings.may_spell(_word(n).decode(), _home(base, old)) for n in (old, new))
    }
    return _reworded(head, paths, whole) if whole else head


def _candidates(base: Source, head: Source, paths: Collection[str]) -> dict[str, str]:
    """Each arrived definition, with the one that has gone from its place in the file."""
    found: dict[str, str] = {}
    for path in paths:
        old, new = base.module(path), head.module(path)
        for before, after in ((old.functions, new.functions), (old.classes, new.classes)):
            gone = [name for name in before if _is_lacking(name, after)]
            arrived = [name for name in after if _is_lacking(name, before)]
            if len(gone) == len(arrived):
                found |= {
                    f"{path}::{a}": f"{path}::{g}" for a, g in zip(arrived, gone, strict=True)
                }
    return found


def _is_lacking(name: str, names: Collection[str]) -> bool:
    """By its last part, since a renamed class takes its methods along."""
    last = name.rpartition(".")[2]
    return name not in names and not any(each.rpartition(".")[2] == last for each in names)


def _unchanged(base: Source, reworded: Source, renames: Mapping[str, str]) -> dict[str, str]:
    """Those whose definition, under its old name, is that of base."""
    return {
        new: old
        for new, old in renames.items()
        if base.summary(old).digest == reworded.summary(old).digest
        and base.methods.get(old) == reworded.methods.get(old)
        and not any(_word(node).startswith(b"__") for node in (old, new))
    }


def _reworded(source: Source, paths: Collection[str], renames: Mapping[str, str]) -> Source:
    words = {_word(new): _word(old) for new, old in renames.items()}

    def reworded(file: File) -> File:
        def read() -> bytes:
            return WORD.sub(lambda found: words.get(found[0], found[0]), file.read())

        return File(digest(file.id, renames), read)

    return source.with_files({p: reworded(source.files[p]) for p in paths if p in source.files})


def _code(source: Source, paths: Collection[str]) -> list[bytes]:
    return [source.files[p].read() for p in paths if p.endswith(".py") and p in source.files]


def _home(source: Source, node: str) -> bytes:
    return source.files[split(node)[0]].read()


def _words(code: list[bytes]) -> Counter[bytes]:
    return Counter(word for file in code for word in WORD.findall(file))


def _word(node: str) -> bytes:
    return re.split(r"[.:]", node)[-1].encode()
