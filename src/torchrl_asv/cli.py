"""`torchrl-asv`: the few things that asv has no command for."""

import argparse
import math
import os
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

from .builds.wheelhouse import Target
from .calibration import plan
from .commands import (
    affected,
    backfill,
    coverage,
    durations,
    explain,
    footprints,
    init,
    listing,
    merge,
    prune,
    publish,
    regressions,
    releases,
    results,
    schedule,
    versus,
    wheels,
)
from .engine.context import RunContext
from .git.repository import WORKTREE
from .history.queries import PruneOptions
from .plugin.environment import libraries, one_environment
from .project import config, layout
from .project.project import Project
from .recording import clusters
from .recording.scheduled_run import Schedule
from .report import catalogue, files, output
from .selection.variants import Grid
from .suite.discovery import discover
from .support.errors import Error
from .support.help import group_commands
from .support.program import run_program

CONFIG_HELP = f"in place of ./{config.NAME}"
DESCRIPTION = "Companion commands for asv. To check a change, start with `asv continuous --help`."
GROUPS = {
    "check a change": ("init", "affected", "explain", "versus", "list"),
    "keep a history": ("regressions", "schedule", "backfill", "results", "pages", "prune"),
    "in workflows": ("merge", "comment"),
}
Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def _project(args: argparse.Namespace) -> Project:
    project = Project(config.load(args.config), args.typed_in, config_file=args.config)
    head = getattr(args, "revision", None) or getattr(args, "head", None)
    project.libraries = libraries(project, getattr(args, "environment", None), head)
    return project


def _context(args: argparse.Namespace) -> RunContext:
    return RunContext(one_environment(_project(args), args.environment))


def _list(args: argparse.Namespace) -> int:
    configured = args.config or any(Path().glob(f"{config.NAME}*"))
    if args.runs is not None:
        if args.bench or args.render is catalogue.as_markdown:
            raise Error("--runs goes with --json only. Leave out -b and --markdown.")
        folder = _project(args).suite_folder if configured else layout.installed_suite()
        return listing.list_runners(folder, args.runs, args.render is catalogue.as_json)
    suite = _project(args).suite if configured else discover(layout.installed_suite())
    return listing.list_cases(suite, args.bench, args.render)


def _calibrate(args: argparse.Namespace) -> None:
    kinds = args.only or (plan.OURS + plan.STOCK if args.stock else plan.OURS)
    output.show(plan.calibrate(_context(args).environment, kinds, args.runs))


def _comment(args: argparse.Namespace) -> int:
    from .github import pull_request  # its library is slow to import

    return pull_request.report_to(args.report, args.author, os.environ)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("torchrl-asv", description=DESCRIPTION)
    parser.add_argument("--version", action="version", version=version("torchrl-asv"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    start = commands.add_parser("init", help="write an asv.conf.json that uses the installed suite")
    start.add_argument(
        "--repo",
        help="a TorchRL path or git URL (default: this folder if it is a TorchRL checkout,"
        " otherwise the built-in release history)",
    )
    start.set_defaults(run=lambda args: init.init(args.repo, Path(args.config or config.NAME)))

    history = commands.add_parser("releases", help="make a git repository from published wheels")
    history.add_argument("folder", metavar="DIR", type=_path, help="a new or empty folder")
    history.add_argument("versions", metavar="V", nargs="+", help="0.14.1 or nightly-2026.8.10")
    history.set_defaults(run=lambda args: releases.releases(args.folder, args.versions))

    cases = commands.add_parser("list", help="list every case")
    cases.add_argument("-b", "--bench", metavar="CASE", action="append", default=[])
    cases.add_argument(
        "--runs", metavar="FUNCTION", help="those that run it; a part of a name does"
    )
    formats = cases.add_mutually_exclusive_group()
    for flag, render, text in (
        ("--json", catalogue.as_json, "as a JSON array"),
        ("--markdown", catalogue.as_markdown, "as the catalogue page"),
    ):
        formats.add_argument(flag, dest="render", action="store_const", const=render, help=text)
    cases.set_defaults(run=_list, render=catalogue.as_text)

    why = commands.add_parser("explain", help="show how a case's profile differs between commits")
    why.add_argument("base", metavar="BASE")
    why.add_argument("head", metavar="HEAD", help="a revision, or WORKTREE")
    why.add_argument("-b", "--bench", metavar="CASE", action="append", required=True)
    why.set_defaults(run=lambda a: explain.explain(_context(a), a.base, a.head, a.bench))

    trial = commands.add_parser("calibrate", help="measure what this machine can resolve")
    trial.add_argument("--runs", type=int, metavar="N", help="at most N trials of each kind")
    trial.add_argument("--stock", action="store_true", help="make stock asv's trials too")
    trial.add_argument("--only", nargs="+", choices=plan.OURS + plan.STOCK, help="these kinds only")
    trial.set_defaults(run=_calibrate)
    _add_wheels(commands)
    _add_versus(commands)
    _add_selection_commands(commands)
    _add_history_commands(commands)
    _add_backfill(commands)
    _add_workflow_commands(commands)
    parser.add_argument("--config", metavar="FILE", help=CONFIG_HELP)
    for command in commands.choices.values():
        command.add_argument(
            "--config", metavar="FILE", default=argparse.SUPPRESS, help=CONFIG_HELP
        )
    for name in (
        "explain",
        "versus",
        "calibrate",
        "schedule",
        "backfill",
        "affected",
        "coverage",
        "footprints",
    ):
        commands.choices[name].add_argument(
            "-E", "--environment", metavar="NAME", action="append", help="one row of the matrix"
        )
    group_commands(parser, commands, GROUPS, "maintain the suite")
    return parser


def _add_wheels(commands: Commands) -> None:
    pack = commands.add_parser("wheels", help="fill a folder for a machine without a network")
    pack.add_argument("folder", metavar="DIR", type=_path, help="a new or empty folder")
    pack.add_argument("versions", metavar="V", nargs="*", help="default: the two newest pinned")
    pack.add_argument("--python", metavar="X.Y", required=True, help="that machine's version")
    pack.add_argument("--platform", default="manylinux_2_28_x86_64", help="default: %(default)s")
    pack.add_argument("--has", metavar="NAME", nargs="+", default=[], help="its other packages")
    pack.add_argument(
        "--max-mb", type=float, default=math.inf, metavar="N", help="leave out simulators to fit"
    )
    pack.set_defaults(
        run=lambda a: wheels.wheels(
            a.folder, a.versions, Target(a.python, a.platform, a.has), a.max_mb
        )
    )


def _add_versus(commands: Commands) -> None:
    pair = commands.add_parser("versus", help="compare the values of one parameter on one commit")
    pair.add_argument("revision", metavar="REV", nargs="?", help="default: WORKTREE")
    pair.add_argument("-b", "--bench", metavar="CASES", action="append", required=True)
    pair.add_argument(
        "--over", metavar="NAME", help="the parameter; its first value is the baseline"
    )
    pair.add_argument(
        "--param",
        metavar="NAME=A,B",
        action="append",
        default=[],
        help="only these values, in this order; in a script's arguments they replace {NAME}",
    )
    pair.add_argument("--json", action="store_true", help="as one JSON object")
    pair.set_defaults(
        run=lambda a: versus.versus(
            _context(a), a.revision, a.bench, Grid.parse(a.over, a.param), a.json
        ),
        failed=files.save_error,
        head=WORKTREE,
    )


def _add_selection_commands(commands: Commands) -> None:
    reach = commands.add_parser("affected", help="show which cases a change reaches, and why")
    reach.add_argument("base", metavar="BASE", nargs="?", help="default: the parent of HEAD")
    reach.add_argument("head", metavar="HEAD", help="a revision, or WORKTREE")
    reach.add_argument("-b", "--bench", metavar="pytest:PATH", action="append", default=[])
    reach.add_argument("--json", action="store_true", help="as one JSON object")
    reach.set_defaults(
        run=lambda a: affected.affected(_context(a), a.base, a.head, a.bench, a.json)
    )

    cover = commands.add_parser("coverage", help="show which classes or edits the suite runs")
    cover.add_argument("revision", metavar="REV", nargs="?", help="default: the branch's tip")
    cover.add_argument("--edits", metavar="RANGE", help="the functions that OLD..NEW edited")
    cover.add_argument("--json", action="store_true", help="as one JSON object")
    cover.set_defaults(run=lambda a: coverage.coverage(_context(a), a.revision, a.edits, a.json))

    trace = commands.add_parser("footprints", help="renew the suite's map of what its cases run")
    trace.add_argument("revision", metavar="REV", nargs="?", help="default: the branch's tip")
    trace.set_defaults(run=lambda args: footprints.renew(_context(args), args.revision))


def _add_history_commands(commands: Commands) -> None:
    cut = commands.add_parser("prune", help="remove the stored results that match every option")
    cut.add_argument("-b", "--bench", metavar="CASE", action="append", default=[])
    cut.add_argument("--param", metavar="NAME=VALUE", action="append", default=[])
    cut.add_argument("--commits", metavar="RANGE", help="OLD..NEW, or one commit")
    cut.add_argument("-m", "--machine", metavar="NAME")
    cut.add_argument("-y", "--yes", action="store_true", help="do not ask")
    cut.set_defaults(
        run=lambda a: prune.prune(
            _project(a), PruneOptions(a.bench, a.param, a.commits, a.machine), a.yes
        )
    )

    exchange = commands.add_parser(
        "results", help="exchange results with a remote's results branch"
    )
    exchange.add_argument("action", choices=("pull", "push"))
    exchange.set_defaults(
        run=lambda args: results.exchange(_project(args), args.action, args.remote)
    )

    slow = commands.add_parser("regressions", help="show what got slower in the stored history")
    slow.add_argument("--json", action="store_true", help="as one JSON object")
    slow.set_defaults(run=lambda args: regressions.regressions(_project(args), args.json))

    pages = commands.add_parser("pages", help="`asv gh-pages`, for any remote")
    pages.add_argument("--rewrite", action="store_true", help="drop the branch's history")
    pages.set_defaults(run=lambda args: publish.gh_pages(_project(args), args.remote, args.rewrite))

    timed = commands.add_parser("schedule", help="measure new and some old commits; push; publish")
    timed.add_argument("-b", "--bench", metavar="CASE", action="append", default=[])
    timed.add_argument("-m", "--machine", metavar="NAME", help="one name for all the runners")
    timed.add_argument("--minutes", type=float, default=240, help="the time budget (default: 240)")
    timed.add_argument(
        "--backfill", type=int, default=3, metavar="N", help="old commits to add (default: 3)"
    )
    timed.add_argument(
        "--audit",
        type=int,
        default=100,
        metavar="N",
        help="measure every case within N commits (default: 100)",
    )
    timed.set_defaults(
        run=lambda a: schedule.schedule(
            _context(a), a.remote, Schedule(a.bench, a.machine, a.minutes, a.backfill, a.audit)
        )
    )
    for command in (exchange, pages, timed):
        command.add_argument(
            "remote", metavar="REMOTE", nargs="?", default="origin", help="a name, URL or path"
        )


def _add_backfill(commands: Commands) -> None:
    fill = commands.add_parser("backfill", help="store a range's results, here or on Slurm")
    fill.add_argument("range", metavar="RANGE", help="OLD..NEW, as for `asv run`")
    fill.add_argument("-b", "--bench", metavar="CASE", action="append", default=[])
    fill.add_argument("-m", "--machine", metavar="NAME", help="one name for all the nodes")
    usual = clusters.Options()
    fill.add_argument(
        "--time",
        type=int,
        default=usual.minutes,
        metavar="MINUTES",
        help="for each commit (default: %(default)s)",
    )
    slurm = fill.add_argument_group("Slurm", "Any of these submits a job array.")
    slurm.add_argument("--slurm", action="store_true")
    slurm.add_argument("--partition")
    slurm.add_argument("--account")
    for flag, name, text in (
        ("--gpus", "gpus", "for each job"),
        ("--cpus", "cpus", "for each job"),
        ("--memory", "memory_gb", "gigabytes for each job"),
        ("--parallel", "parallel", "jobs at once"),
    ):
        text += f" (default: {getattr(usual, name)})"
        slurm.add_argument(flag, dest=name, type=int, metavar="N", help=text)

    def run(args: argparse.Namespace) -> int:
        names = ("partition", "account", "gpus", "cpus", "memory_gb", "parallel")
        given = {name: value for name in names if (value := getattr(args, name)) is not None}
        options = clusters.Options(args.slurm or bool(given), minutes=args.time, **given)
        return backfill.backfill(_context(args), args.range, args.bench, args.machine, options)

    fill.set_defaults(run=run)


def _add_workflow_commands(commands: Commands) -> None:
    join = commands.add_parser("merge", help="join the reports of a comparison's shards")
    join.add_argument(
        "reports", metavar="PATH", type=_path, nargs="+", help="JSON files or folders"
    )
    join.set_defaults(run=lambda args: merge.merge_shards(args.reports), failed=files.save_error)

    times = commands.add_parser("durations", help="record how long cases take, to balance shards")
    times.add_argument("reports", metavar="REPORT", type=_path, nargs="+")
    times.set_defaults(run=lambda args: durations.durations(_project(args).suite, args.reports))

    post = commands.add_parser("comment", help="put a workflow run's report on its pull request")
    post.add_argument("report", metavar="REPORT", type=_path)
    post.add_argument("--author", default="github-actions[bot]", help="the token's login")
    post.set_defaults(run=_comment)


def _run(args: argparse.Namespace) -> int | None:
    args.typed_in = Path.cwd()
    if args.config:  # as in asv, the config's folder is where everything lives
        args.config = os.path.abspath(args.config)
        os.chdir(os.path.dirname(args.config))
    return args.run(args)


def _path(text: str) -> Path:
    return Path(text).absolute()


def main(arguments: list[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    return run_program("torchrl-asv", lambda: _run(args), getattr(args, "failed", None))
