"""`script:PATH ARG...`: a Python program as a case."""

import contextlib
import hashlib
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...builds import testing
from ...builds.builder import Build
from ...engine.context import RunContext
from ...engine.outcomes import MachineFaultError, NotMeasuredError, TimedOutError
from ...engine.server import Server
from ...git.repository import Commit
from ...project.project import Project
from ...suite.cases import DEVICES, OWN, WHOLE_RUN, Case
from ...support.console import say
from ...support.errors import Error
from ...support.hashing import digest
from ...worker.protocol import ScriptSpec
from .base import Brought, CaseSource

PREFIX = "script:"
TIMEOUT = 300
# How long after its last line a script's threads and processes may live.
GRACE_SECONDS = 10
# Hydra's and the shell's `${NAME}` is none.
PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w-]*)\}")


class Scripts(CaseSource):
    prefix = PREFIX

    def named(
        self, context: RunContext, head: Build, patterns: Sequence[str], base: Commit | None
    ) -> list[Case]:
        return [case_of(context.project, head.commit, pattern) for pattern in patterns]


def words_of(pattern: str) -> list[str]:
    """Its path and its arguments."""
    try:
        words = shlex.split(pattern.strip().removeprefix(PREFIX))
    except ValueError as error:
        raise Error(f"{pattern!r} cannot be split into words: {error}. Correct it.") from None
    if not words or not words[0]:
        raise Error(f'{pattern!r} names no file. Write -b "{PREFIX}PATH ARG...".')
    return words


def placeholders(pattern: str) -> list[str]:
    return list(dict.fromkeys(n for word in words_of(pattern) for n in PLACEHOLDER.findall(word)))


def filled(pattern: str, values: Mapping[str, str]) -> list[str]:
    """With `values` for its placeholders. A word of which nothing is left is no argument."""
    template = words_of(pattern)
    words = [PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in template]
    if not words[0]:
        raise Error(
            f"With an empty value, {pattern!r} names no file. Give --param only values that"
            " leave a path."
        )
    return [word for word, old in zip(words, template, strict=True) if word or not old]


def case_of(
    project: Project, head: Commit, pattern: str, values: Mapping[str, str] | None = None
) -> Case:
    template = words_of(pattern)
    words = filled(pattern, values) if values else template
    tree = testing.tests_of(head, project.cache)
    path, added = _locate(project, head, tree, words[0])
    checksum = _checksum(Path(added.get(path, tree / path)))
    figure = project.settings.figure
    regex = figure.regex if figure else ""
    spec = ScriptSpec(
        str(tree), added, head.hash, (path, *words[1:]), checksum, regex, GRACE_SECONDS
    )
    benchmark = {
        "name": PREFIX + shlex.join(template),
        "type": "track" if figure else WHOLE_RUN,
        "unit": figure.unit if figure else "seconds",
        "higher_is_better": bool(figure and figure.higher_is_better),
        "param_names": list(values or ()),
        "params": [[value] for value in (values or {}).values()],
        "timeout": TIMEOUT,
        "version": digest(vars(spec)),
    }
    name = PREFIX + shlex.join(words)
    return Case(name, spec, benchmark, 0, "A script.", OWN, devices=DEVICES, multiprocess=True)


def with_own_copies(
    context: RunContext, base: Build, head: Build, cases: Sequence[Case]
) -> Brought:
    """Base gets its own copy of each script of which it can run only that one."""
    found = Brought()
    with contextlib.closing(Server(context, base, [])) as server:
        for case in cases:
            own = _on_base(context.project, base.commit, head.commit, case)
            problem = _tried(server, case, "head's") if own else None
            if own and problem and not isinstance(problem, TimedOutError | MachineFaultError):
                if failure := _tried(server, own, "base's"):
                    outcome = f"Its own copy {failure.verb} too: {failure}"
                else:
                    case = own
                    outcome = "So each side ran its own copy, and their work may differ."
                reason = str(problem).rstrip(".")
                found.notes.append(
                    f"Base cannot run head's copy of {case.name}: {reason}. {outcome}"
                )
            found.cases.append(case)
    return found


def _on_base(project: Project, base: Commit, head: Commit, case: Case) -> Case | None:
    """The case with base's own copy, if base has the script and anything in its folder differs."""
    spec = case.spec
    if not isinstance(spec, ScriptSpec) or (path := spec.words[0]) not in base.files:
        return None
    differing = (name for name, _ in base.files.items() ^ head.files.items())
    beside = (name for name in differing if Path(name).is_relative_to(Path(path).parent))
    if all(name.startswith("torchrl/") for name in beside):
        return None
    tree = testing.tests_of(base, project.cache)
    if not (tree / path).is_file():
        return None
    own = replace(spec, tree=str(tree), added={}, commit=base.hash, checksum=_checksum(tree / path))
    return replace(case, spec=replace(spec, on_base=own))


def _tried(server: Server, case: Case, whose: str) -> NotMeasuredError | None:
    say(f"Trying {whose} copy of {case.name} on base")
    try:
        with server.case(case) as process:
            process.setup()
            process.value()
    except NotMeasuredError as problem:
        return problem
    return None


def _checksum(script: Path) -> str:
    return hashlib.sha256(script.read_bytes()).hexdigest()


def _locate(project: Project, head: Commit, tree: Path, text: str) -> tuple[str, dict[str, str]]:
    """Its path, absolute or within the tree, and the files of the checkout that the tree lacks.

    A script of the checkout never runs in place, where it could write beside itself.
    """
    checkout = project.repository.path.resolve()
    # Unlike pathlib, os.path does not raise for an unknown user, a loop of links or a long name.
    typed = Path(os.path.realpath(project.typed_in / os.path.expanduser(text)))
    places = [os.path.normpath(text)]
    if typed.is_relative_to(checkout):
        places.insert(0, str(typed.relative_to(checkout)))
    elif os.path.isfile(typed):
        return str(typed), {}
    for place in (p for p in places if not (os.path.isabs(p) or p.startswith(".."))):
        if os.path.isfile(tree / place):
            return place, {}
        if os.path.isfile(script := checkout / place):
            beside = filter(os.path.isfile, script.parent.glob("*.py"))
            files = {str(f.relative_to(checkout)): f for f in (script, *beside)}
            return place, {name: str(f) for name, f in files.items() if not (tree / name).exists()}
    raise Error(
        f"There is no script {text}, here or in {head.label}. Start with the path of a Python"
        " file, in quotes if it has a space."
    )
