"""`asv continuous`: the paired comparison and its report, or asv's own on the same Builds."""

import time
from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

from asv import environment

from ..builds.builder import Build, known_identical
from ..engine.sampler import Comparison, Finding
from ..git import revisions
from ..git.revisions import Ends
from ..plugin.flags import Flags
from ..project import machine
from ..project.environment import TorchRLEnvironment, one_environment
from ..project.project import Session
from ..report import conclusion as data
from ..report import document, files
from ..suite import shards
from ..suite.cases import Case
from ..support.console import count, say, show_output


def run(session: Session, args: Any) -> int:
    files.retire()
    flags = Flags.read(args)
    env = one_environment(session.conf, args.env_spec)
    with session.cache.scratch() as scratch:
        ends = revisions.resolve(session.repository, args.base, args.branch, scratch)
        for note in ends.notes:
            say(note)
        builds = None if known_identical(ends.base, ends.head) else build_both(env, ends)
        if builds is None or builds[0].folders == builds[1].folders:
            report = data.of_identical(data.side(ends.base), data.side(ends.head), ends.notes)
        else:
            report = _compare(session, env, ends, builds, flags, args)
    shown = document.sections(report, by_name=args.sort != "ratio", expand=not args.only_changed)
    files.present(report, document.sections(report), shown)
    return report["exit_status"]


def build_both(env: TorchRLEnvironment, ends: Ends) -> tuple[Build, Build]:
    base, head = env.builder.pair(ends.base, ends.head)
    say(f"Base {base}")
    say(f"Head {head}")
    return base, head


def _compare(
    session: Session,
    env: TorchRLEnvironment,
    ends: Ends,
    builds: tuple[Build, Build],
    flags: Flags,
    args: Any,
) -> data.Report:
    notes = list(ends.notes)
    if builds[0].tensordict != builds[1].tensordict:
        notes.append(
            "The sides have different tensordicts, so a change may come from either package."
        )
        say(notes[-1])
    if left_out := len(session.suite.cases) - len(session.cases):
        chooser = "-b" if session.patterns else f"TORCHRL_ASV_SET={session.settings.set}"
        device = "" if session.settings.device == "cpu" else f" on {session.settings.device}"
        notes.append(f"Not run: {count(left_out, 'case')} of the suite outside {chooser}{device}.")
    cases, shard = _own_share(session)
    comparison = Comparison(
        env.launch(), builds, cases, flags.floor, flags.fixed_pairs, len(session.cases)
    )
    say(f"Comparing {count(len(cases), 'case')}")
    started, interrupted = time.monotonic(), False
    try:
        if args.quick:
            comparison.try_out()
        else:
            comparison.measure()
            comparison.explain()
    except KeyboardInterrupt:
        interrupted = True
    if args.show_stderr:
        _show_outputs(comparison.findings)
    return data.of_findings(
        comparison.findings,
        args.record_samples,
        base=data.side(ends.base, builds[0]),
        head=data.side(ends.head, builds[1]),
        machine=machine.load(args.machine).machine,
        floor=flags.floor,
        margin=comparison.rule.margin,
        quick=args.quick,
        interrupted=interrupted,
        seconds=round(time.monotonic() - started, 1),
        notes=notes,
        **shard,
        **session.facts(env.runtime),
    )


def _own_share(session: Session) -> tuple[Sequence[Case], dict[str, Any]]:
    """The cases to measure here, and what a merge must know of the others."""
    if not session.settings.shard:
        return session.cases, {}
    number, total = session.settings.shard
    parts = shards.divide(session.cases, shards.durations(session.suite), total)
    plan = [{case.name: list(case.upstream_ids) for case in part} for part in parts]
    return parts[number - 1], {"shard": {"number": number, "plan": plan}}


def _show_outputs(findings: Sequence[Finding]) -> None:
    for finding in findings:
        for side, output in zip(("base", "head"), finding.outputs, strict=True):
            show_output(finding.case.name, side, output)


def run_stock(
    session: Session, args: Any, original: Callable[[Any, Any], int | None]
) -> int | None:
    files.retire()
    head = session.repository.commit(args.branch)
    ends = Ends(session.repository.commit(args.base or f"{head.hash}^"), head, [])
    environments = list(environment.get_environments(session.conf, args.env_spec))
    for env in environments:
        if isinstance(env, TorchRLEnvironment):
            env.compare(*build_both(env, ends))
    with patch.object(environment, "get_environments", lambda *_: environments):
        return original(session.conf, args)
