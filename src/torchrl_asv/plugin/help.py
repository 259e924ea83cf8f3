"""`asv continuous --help`, in which asv's defaults are not ours."""

import argparse

DESCRIPTION = """
Compares two commits side by side, on the cases that their difference reaches; -b or TORCHRL_ASV_SET
chooses others. Exits 1 if a case is slower or broken, and 2 without an answer. This is the help of
torchrl-asv; with TORCHRL_ASV_STOCK=1, the flags have asv's own meaning.
"""
REFUSED = "Refused here, since the verdict rests on pairs taken side by side."
FLAGS = {
    "base": "The base. A branch means its merge base with head. Default: head's parent.",
    "branch": "The head: a revision, or WORKTREE for uncommitted changes.",
    "--bench": "A case's name, an upstream id or a regular expression. May be repeated.",
    "--factor": "The least change to report and to rule out. Default: 1.03 and 1.05.",
    "--quick": "Only shows that the cases run, and exits 2.",
    "--attribute": "rounds=N (process pairs), timeout, number, sample_time or warmup_time.",
    "--only-changed": "Lists changed cases only. This is the default.",
    "--no-only-changed": "Lists every case.",
    "--sort": "By ratio (the default) or by name.",
    "--split": "Has no effect: the report is always split by verdict.",
    "--no-record-samples": "Leaves each pair's values out of the JSON report.",
    "--interleave-rounds": "Has no effect: the sides always alternate.",
    "--launch-method": "forkserver (the default) imports once; spawn imports for each case.",
    **dict.fromkeys(("--no-stats", "--append-samples", "--no-interleave-rounds"), REFUSED),
}


def describe_continuous(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.description = DESCRIPTION
    for action in parser._actions:
        names = action.option_strings or [action.dest]
        action.help = next((FLAGS[name] for name in names if name in FLAGS), action.help)
    return parser
