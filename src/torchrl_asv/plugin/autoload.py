"""Installed among asv's own plugins, which load before the config is read.

asv would end a config that it cannot read with a traceback or with status 1, which scripts take
for an answer. A config that it can read and that is not ours is left to asv.
"""

from typing import Any

from asv.commands import Command
from asv.commands.continuous import Continuous


def setup() -> None:
    original = Command.run_from_args.__func__

    def run_from_args(cls: type, args: Any) -> int | None:
        from torchrl_asv.plugin.commands import check_config

        return check_config(cls.__name__.lower(), args) or original(cls, args)

    Command.run_from_args = classmethod(run_from_args)
    theirs = Continuous.setup_arguments

    def setup_arguments(subparsers: Any) -> Any:
        from torchrl_asv.plugin.help import describe_continuous

        return describe_continuous(theirs(subparsers))

    Continuous.setup_arguments = staticmethod(setup_arguments)
