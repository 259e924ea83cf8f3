"""asv's flags as our requests. None is ignored in silence."""

import functools
import shutil
from argparse import ArgumentParser, Namespace

from asv.commands import common_args
from asv.commands.asv_profiling import Profile

from ..commands import compare, continuous, find, profile, prune, publish, run, show
from ..comparison.request import Request
from ..engine.context import RunContext
from ..find import bisecting
from ..git.ranges import Range
from ..history.queries import ResultFilter
from ..project.environment import Environment
from ..project.project import Project
from ..recording import recorder
from ..report import stored
from ..stats.rule import Verdict
from ..support.errors import Error
from .environment import environments, one_environment

SIDE_BY_SIDE = "only samples taken side by side compare"


def _continuous(project: Project, args: Namespace) -> int:
    attributes = args.attribute or {}
    _refuse(
        ("--no-stats", not args.use_stats, "a verdict is a statistical statement"),
        ("--append-samples", args.append_samples, SIDE_BY_SIDE),
        ("--no-interleave-rounds", args.interleave_rounds is False, "the sides always alternate"),
        ("-a repeat", "repeat" in attributes, "pairs decide, not samples; use -a rounds=N"),
        ("-a version", "version" in attributes, "a comparison stores no series"),
    )
    request = Request(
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
    return continuous.continuous(_context(one_environment(project, args.env_spec), args), request)


def _find(project: Project, args: Namespace) -> int:
    wanted = Verdict.FASTER if args.invert else Verdict.SLOWER
    request = bisecting.Request(args.range, args.bench, wanted, args.machine, args.show_stderr)
    return find.find(_context(one_environment(project, args.env_spec), args), request)


def _run(project: Project, args: Namespace) -> int:
    _refuse(
        ("--append-samples", args.append_samples, SIDE_BY_SIDE),
        ("--interleave-rounds", args.interleave_rounds, "each commit meets the reference"),
        ("--set-commit-hash", args.set_commit_hash, "a result is that of the commit measured"),
    )
    skip = [s for s in ("successful", "failed", "commits") if getattr(args, f"skip_existing_{s}")]
    if args.skip_existing:
        skip += ["successful", "failed"]
    request = recorder.Request(
        Range(args.range, args.steps, args.date_period),
        args.bench or (),
        args.machine,
        skip=skip,
        quick=args.quick,
        dry_run=args.dry_run or args.quick,  # asv's help promises this; it would store them
        profile=args.profile,
        samples=args.record_samples,
        show_output=args.show_stderr,
        durations=args.durations,
    )
    contexts = [_context(each, args) for each in environments(project, args.env_spec)]
    return run.run(contexts, request)


def _profile(project: Project, args: Namespace) -> None:
    Profile.find_guis()
    if args.gui and args.gui not in Profile.guis:
        raise Error(f"There is no profiler GUI {args.gui!r}. `asv profile --gui=list` names them.")
    if args.gui:
        deliver = Profile.guis[args.gui].open_profiler_gui
    elif args.output:
        deliver = functools.partial(shutil.copyfile, dst=args.output)
    else:
        deliver = None
    context = _context(environments(project, args.env_spec)[0], args)
    profile.profile(context, args.benchmark or "", args.revision, deliver)


def _compare(project: Project, args: Namespace) -> None:
    factor = args.factor if factor_given(args) else None
    view = stored.View(factor, args.use_stats, args.only_changed, args.split, args.sort)
    compare.compare(project, (args.revision1, args.revision2), _filter(project, args), view)


def _show(project: Project, args: Namespace) -> None:
    show.show(project, args.commit, _filter(project, args), args.bench or (), args.details)


def _filter(project: Project, args: Namespace) -> ResultFilter:
    if not args.env_spec:
        return ResultFilter(args.machine, None)
    return ResultFilter(args.machine, [each.name for each in environments(project, args.env_spec)])


MEASURING = {"continuous": _continuous, "find": _find, "run": _run, "profile": _profile}
# With TORCHRL_ASV_STOCK=1, asv's own commands answer.
READING = {"compare": _compare, "show": _show}
OVER_RESULTS = {
    "publish": lambda project, args: publish.publish(project, args.html_dir, args.range),
    "githubpages": lambda p, args: publish.gh_pages(p, "origin", args.rewrite, not args.no_push),
    "rm": lambda project, args: prune.rm(project, args.patterns, args.y),
}


def _context(environment: Environment, args: Namespace) -> RunContext:
    return RunContext(environment, getattr(args, "attribute", None) or {}, args.launch_method)


def _refuse(*flags: tuple[str, object, str]) -> None:
    """For each flag: whether it was given, and why it cannot apply."""
    for flag, given, why in flags:
        if given:
            raise Error(
                f"{flag} does not apply here: {why}. Leave it out, or set TORCHRL_ASV_STOCK=1."
            )


def factor_given(args: Namespace) -> bool:
    """A typed 1.1 equals asv's default, but is another object, however the flag was abbreviated."""
    parser = ArgumentParser()
    common_args.add_compare(parser)
    left_at_default = args.factor is parser.get_default("factor")
    return not left_at_default
