"""`asv --help` and `asv continuous --help`, in which asv's defaults are not ours."""

import argparse

from ..support.help import group_commands

GROUPS = {
    "check a change": ("continuous", "find", "profile"),
    "keep a history": ("run", "show", "compare", "publish", "preview", "gh-pages", "rm"),
}
SUMMARIES = {
    "continuous": "Tell whether a commit, or uncommitted work, is slower or faster",
    "find": "Find the commit that made a case slower",
    "profile": "Show where a case spends its time",
}
DESCRIPTION = """\
Compares two commits side by side, on the cases that execute their difference.
Exits 0 if no slowdown is found, 1 if a case is slower or broken, and 2 without an answer.

  asv continuous main HEAD         a branch, against its merge base
  asv continuous main WORKTREE     with uncommitted changes
  asv continuous COMMIT            one commit, against its parent
"""
VARIABLES = """\
variables:
  TORCHRL_REPO=PATH            your checkout of TorchRL
  TORCHRL_ASV_BUDGET=SECONDS   stop then, and report what is known
  TORCHRL_ASV_SET=NAME         a fixed set of cases, such as core, whatever has changed
  TORCHRL_ASV_STOCK=1          asv's own command, with its own meaning of the flags
"""
FLAGS = {
    "base": "The base. A branch means its merge base with head. Default: head's parent.",
    "branch": "The head: a revision, or WORKTREE for uncommitted changes.",
    "--bench": "A case's name, an upstream id or a regular expression; pytest:NODE or"
    " pytest:NODE@FUNCTION for a test; script:PATH for a script. May be repeated.",
    "--factor": "The least change to report and to rule out. Default: 1.03 and 1.05.",
    "--quick": "Only shows that the cases run, and exits 2.",
    "--attribute": "rounds=N (process pairs), timeout, number, sample_time or warmup_time.",
    "--machine": "The machine's name in the report. Default: the host's.",
    "--environment": "One row of the matrix in asv.conf.json.",
    "--no-only-changed": "Lists every case.",
    "--sort": "By ratio (the default) or by name.",
    "--no-record-samples": "Leaves each pair's values out of the JSON report.",
    "--launch-method": "forkserver (the default) imports once; spawn imports for each case.",
    # These are refused, or change nothing.
    **dict.fromkeys(
        (
            *("--no-stats", "--append-samples", "--no-interleave-rounds", "--interleave-rounds"),
            *("--split", "--only-changed", "--parallel", "--record-samples"),
        ),
        argparse.SUPPRESS,
    ),
}


def describe_commands(
    parser: argparse.ArgumentParser, commands: "argparse._SubParsersAction"
) -> None:
    group_commands(parser, commands, GROUPS, "others", SUMMARIES)
    parser.epilog = f"{parser.epilog}\n\n`torchrl-asv --help` lists the companion commands."


def describe_continuous(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.usage = "asv continuous [-b CASE] [options] [BASE] HEAD"
    parser.description, parser.epilog = DESCRIPTION, VARIABLES
    for action in parser._actions:
        names = action.option_strings or [action.dest]
        action.help = next((FLAGS[name] for name in names if name in FLAGS), action.help)
    return parser
