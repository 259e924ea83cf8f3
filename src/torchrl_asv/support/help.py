"""A program's commands in groups, which argparse cannot do."""

import argparse
from collections.abc import Mapping, Sequence


def group_commands(
    parser: argparse.ArgumentParser,
    commands: "argparse._SubParsersAction",
    groups: Mapping[str, Sequence[str]],
    rest: str,
    summaries: Mapping[str, str] | None = None,
) -> None:
    """`rest` is the title for the commands of no group. `summaries` replace the commands' own."""
    left = {action.dest: action.help or "" for action in commands._choices_actions} | {
        **(summaries or {})
    }
    width = max(map(len, left)) + 2

    def listed(title: str, names: Sequence[str]) -> str:
        return "\n".join(
            [
                f"{title}:",
                *(f"  {name:{width}}{' '.join(left.pop(name).split())}" for name in names),
            ]
        )

    parts = [listed(title, names) for title, names in groups.items()]
    parser.epilog = "\n\n".join([*parts, listed(rest, list(left))])
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.usage = "%(prog)s COMMAND ..."
    commands.metavar, commands.help = "COMMAND", argparse.SUPPRESS
    for group in parser._action_groups:
        if commands in group._group_actions:
            group.description = None  # or its title would stay
