"""asv's flags as our requests. None is ignored in silence."""

import argparse
import functools
import shutil
from typing import Any

from asv.commands import common_args
from asv.commands.asv_profiling import Profile

from ..commands import compare, find, profile, prune, publish, recording, run, stored
from ..engine.launch import Launch
from ..git.ranges import Range
from ..project.project import Project
from ..stats.rule import Verdict
from ..support.errors import Error
from .environment import environments, one_environment

SIDE_BY_SIDE = "only samples taken side by side compare"


def _continuous(project: Project, args: Any) -> int:
    attributes = args.attribute or {}
    _refuse(
        ("--no-stats", not args.use_stats, "a verdict is a statistical statement"),
        ("--append-samples", args.append_samples, SIDE_BY_SIDE),
        ("--no-interleave-rounds", args.interleave_rounds is False, "the sides always alternate"),
        ("-a repeat", "repeat" in attributes, "pairs decide, not samples; use -a rounds=N"),
        ("-a version", "version" in attributes, "a comparison stores no series"),
    )
    request = compare.Request(
        args.base,
        args.branch,
        args.bench or (),
        factor=args.factor if factor_given(args) else None,
        pairs=attributes.get("rounds"),
        quick=args.quick,
        machine=args.machine,
        show_output=args.show_stderr,
        samples=args.record_samples,
        by_name=args.sort != "ratio",
        expand=not args.only_changed,
    )
    return compare.compare(_launch(project, args), request)


def _find(project: Project, args: Any) -> int:
    wanted = Verdict.FASTER if args.invert else Verdict.SLOWER
    request = find.Request(args.range, args.bench, wanted, args.machine, args.show_stderr)
    return find.find(_launch(project, args), request)


def _run(project: Project, args: Any) -> int:
    _refuse(
        ("--append-samples", args.append_samples, SIDE_BY_SIDE),
        ("--interleave-rounds", args.interleave_rounds, "each commit meets the reference"),
        ("--set-commit-hash", args.set_commit_hash, "a result is that of the commit measured"),
    )
    skip = [s for s in ("successful", "failed", "commits") if getattr(args, f"skip_existing_{s}")]
    request = recording.Request(
        Range(args.range, args.steps, args.date_period),
        args.bench or (),
        args.machine,
        skip=skip + ["successful", "failed"] * args.skip_existing,
        quick=args.quick,
        dry_run=args.dry_run or args.quick,  # asv's help promises this; it would store them
        profile=args.profile,
        samples=args.record_samples,
        show_output=args.show_stderr,
        durations=args.durations,
    )
    found = environments(project, args.env_spec)
    return run.run([Launch(e, args.attribute or {}, args.launch_method) for e in found], request)


def _profile(project: Project, args: Any) -> None:
    Profile.find_guis()
    if args.gui and args.gui not in Profile.guis:
        raise Error(f"There is no profiler GUI {args.gui!r}. `asv profile --gui=list` names them.")
    save = functools.partial(shutil.copyfile, dst=args.output) if args.output else None
    deliver = Profile.guis[args.gui].open_profiler_gui if args.gui else save
    launch = Launch(environments(project, args.env_spec)[0], {"rounds": 1}, args.launch_method)
    profile.profile(launch, args.benchmark or "", args.revision, deliver)


def _compare(project: Project, args: Any) -> bool:
    view = stored.View(
        args.factor if factor_given(args) else None,
        args.use_stats,
        args.only_changed,
        args.split,
        args.sort,
    )
    stored.compare(project, (args.revision1, args.revision2), _whose(project, args), view)
    return True


def _show(project: Project, args: Any) -> bool:
    if ours := bool(args.commit and not args.durations):
        stored.show(project, args.commit, _whose(project, args), args.bench or (), args.details)
    return ours


def _whose(project: Project, args: Any) -> stored.Whose:
    names = (
        [found.name for found in environments(project, args.env_spec)] if args.env_spec else None
    )
    return stored.Whose(args.machine, names)


MEASURING = {"continuous": _continuous, "find": _find, "run": _run, "profile": _profile}
# With TORCHRL_ASV_STOCK=1, and where these say no, asv's own commands answer.
READING = {"compare": _compare, "show": _show}
OVER_RESULTS = {
    "publish": lambda project, args: publish.publish(project, args.html_dir, args.range),
    "githubpages": lambda p, args: publish.gh_pages(p, "origin", args.rewrite, not args.no_push),
    "rm": lambda project, args: prune.remove(project, args.patterns, args.y),
}


def _launch(project: Project, args: Any) -> Launch:
    attributes = getattr(args, "attribute", None) or {}
    return Launch(one_environment(project, args.env_spec), attributes, args.launch_method)


def _refuse(*flags: tuple[str, Any, str]) -> None:
    """For each flag: whether it was given, and why it cannot apply."""
    for flag, given, why in flags:
        if given:
            raise Error(
                f"{flag} does not apply here: {why}. Leave it out, or set TORCHRL_ASV_STOCK=1."
            )


def factor_given(args: Any) -> bool:
    """A typed 1.1 equals asv's default, but is another object, however the flag was abbreviated."""
    parser = argparse.ArgumentParser()
    common_args.add_compare(parser)
    return args.factor is not parser.get_default("factor")
