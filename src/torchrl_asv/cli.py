"""`torchrl-asv`: the few things that asv has no command for."""

import argparse
import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

from asv.config import Config

from .builds import releases
from .builds.index import Index
from .calibration import plan
from .commands import explain, prune, schedule
from .commands import publish as stored
from .git.remote import Remote
from .history import sync
from .project import config, layout
from .project.project import Session
from .report import document, files, merge, reading
from .suite import catalogue, shards
from .suite.discovery import discover
from .support.console import count
from .support.errors import NO_ANSWER, Error
from .support.processes import cause_in
from .support.program import run_program

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def _init(args: argparse.Namespace) -> int:
    repo = config.init(args.repo)
    if repo == layout.BUILT_IN_HISTORY:
        print(f"Wrote {config.NAME}. Next: TORCHRL_REPO=/path/to/rl asv continuous main HEAD")
    else:
        print(f"Wrote {config.NAME} for the repository {repo!r}. Next: asv continuous main HEAD")
    return 0


def _releases(args: argparse.Namespace) -> int:
    logs = Path(tempfile.mkdtemp(prefix="torchrl-asv-logs-"))  # kept after an error, which names it
    releases.assemble(args.folder, args.versions, Index(Path(sys.executable), logs))
    for log in logs.iterdir():
        log.unlink()
    logs.rmdir()
    return 0


def _list(args: argparse.Namespace) -> int:
    configured = any(Path().glob(f"{config.NAME}*"))
    folder = Config.load().benchmark_dir if configured else layout.INSTALLED_SUITE
    suite = discover(layout.suite_folder(folder))
    print(args.render(suite))
    errors = {case.module: case.error for case in suite.cases if case.error}
    for module, error in errors.items():
        print(
            f"{module} fails to import, so its cases are incomplete: {cause_in(error)}",
            file=sys.stderr,
        )
    return NO_ANSWER if errors else 0


def _explain(args: argparse.Namespace) -> int:
    explain.run(Session(Config.load()), args.base, args.head, args.bench)
    return 0


def _calibrate(args: argparse.Namespace) -> int:
    kinds = args.only or (plan.OURS + plan.STOCK if args.stock else plan.OURS)
    print(plan.calibrate(Session(Config.load()), kinds, args.runs))
    return 0


def _prune(args: argparse.Namespace) -> int:
    prune.run(Session(Config.load()), args.bench, args.param, args.commits, args.machine, args.yes)
    return 0


def _results(args: argparse.Namespace) -> int:
    store = Session(Config.load()).store
    with store.locked():
        {"pull": sync.pull, "push": sync.push}[args.action](store, Remote.named(args.remote))
    return 0


def _pages(args: argparse.Namespace) -> int:
    stored.publish_pages(Session(Config.load()), args.remote, args.rewrite)
    return 0


def _schedule(args: argparse.Namespace) -> int:
    if not (args.minutes >= 0 and args.backfill >= 0):
        raise Error("--minutes and --backfill cannot be negative. Give 0 or more.")
    session = Session(Config.load())
    return schedule.run(session, args.remote, args.bench, args.machine, args.minutes, args.backfill)


def _merge(args: argparse.Namespace) -> int:
    try:
        report = merge.merge(args.reports)
    except Error as error:
        files.save_error(str(error), "cases")
        raise
    files.present(report, document.sections(report))
    return report["exit_status"]


def _durations(args: argparse.Namespace) -> int:
    reports = [reading.read(path) for path in args.reports]
    rows = [row for report in reports if "error" not in report for row in report["cases"]]
    path, taken = shards.record(Session(Config.load()).suite, rows)
    print(f"Recorded {count(taken, 'duration')} in {path}")
    return 0


def _comment(args: argparse.Namespace) -> int:
    from .github import pull_request  # its library is slow to import

    return pull_request.report_to(args.report, args.author, os.environ)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("torchrl-asv", description="Companion commands for asv.")
    parser.add_argument("--version", action="version", version=version("torchrl-asv"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="write an asv.conf.json that uses the installed suite")
    init.add_argument(
        "--repo",
        help="a TorchRL path or git URL (default: this folder if it is a TorchRL checkout,"
        " otherwise the built-in release history)",
    )
    init.set_defaults(run=_init)

    history = commands.add_parser("releases", help="make a git repository from published wheels")
    history.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")
    history.add_argument("versions", metavar="V", nargs="+", help="0.14.1 or nightly-2026.8.10")
    history.set_defaults(run=_releases)

    listing = commands.add_parser("list", help="list every case")
    formats = listing.add_mutually_exclusive_group()
    for flag, render, text in (
        ("--json", catalogue.as_json, "as a JSON array"),
        ("--markdown", catalogue.as_markdown, "as the catalogue page"),
    ):
        formats.add_argument(flag, dest="render", action="store_const", const=render, help=text)
    listing.set_defaults(run=_list, render=catalogue.as_text)

    why = commands.add_parser("explain", help="show how a case's profile differs between commits")
    why.add_argument("base", metavar="BASE")
    why.add_argument("head", metavar="HEAD", help="a revision, or WORKTREE")
    why.add_argument("-b", "--bench", metavar="CASE", action="append", required=True)
    why.set_defaults(run=_explain)

    trial = commands.add_parser("calibrate", help="measure what this machine can resolve")
    trial.add_argument("--runs", type=int, metavar="N", help="at most N trials of each kind")
    trial.add_argument("--stock", action="store_true", help="make stock asv's trials too")
    trial.add_argument("--only", nargs="+", choices=plan.OURS + plan.STOCK, help="these kinds only")
    trial.set_defaults(run=_calibrate)
    _add_history_commands(commands)
    _add_workflow_commands(commands)
    return parser


def _add_history_commands(commands: Commands) -> None:
    cut = commands.add_parser("prune", help="remove the stored results that match every option")
    cut.add_argument("-b", "--bench", metavar="CASE", action="append", default=[])
    cut.add_argument("--param", metavar="NAME=VALUE", action="append", default=[])
    cut.add_argument("--commits", metavar="RANGE", help="OLD..NEW, or one commit")
    cut.add_argument("-m", "--machine", metavar="NAME")
    cut.add_argument("-y", "--yes", action="store_true", help="do not ask")
    cut.set_defaults(run=_prune)

    results = commands.add_parser("results", help="exchange results with a remote's results branch")
    results.add_argument("action", choices=("pull", "push"))
    results.set_defaults(run=_results)

    pages = commands.add_parser("pages", help="`asv gh-pages`, for any remote")
    pages.add_argument("--rewrite", action="store_true", help="drop the branch's history")
    pages.set_defaults(run=_pages)

    timed = commands.add_parser("schedule", help="measure new and some old commits; push; publish")
    timed.add_argument("-b", "--bench", metavar="CASE", action="append", default=[])
    timed.add_argument("-m", "--machine", metavar="NAME", help="one name for all the runners")
    timed.add_argument("--minutes", type=float, default=240, help="the time budget (default: 240)")
    timed.add_argument(
        "--backfill", type=int, default=3, metavar="N", help="old commits to add (default: 3)"
    )
    timed.set_defaults(run=_schedule)
    for command in (results, pages, timed):
        command.add_argument(
            "remote", metavar="REMOTE", nargs="?", default="origin", help="a name, URL or path"
        )


def _add_workflow_commands(commands: Commands) -> None:
    join = commands.add_parser("merge", help="join the reports of a comparison's shards")
    join.add_argument("reports", metavar="PATH", type=Path, nargs="+", help="JSON files or folders")
    join.set_defaults(run=_merge)

    times = commands.add_parser("durations", help="record how long cases take, to balance shards")
    times.add_argument("reports", metavar="REPORT", type=Path, nargs="+")
    times.set_defaults(run=_durations)

    post = commands.add_parser("comment", help="put a workflow run's report on its pull request")
    post.add_argument("report", metavar="REPORT", type=Path)
    post.add_argument("--author", default="github-actions[bot]", help="the token's login")
    post.set_defaults(run=_comment)


def main(arguments: list[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    return run_program("torchrl-asv", lambda: args.run(args))
