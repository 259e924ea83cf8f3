"""Installed among asv's own plugins, which load before the config is read.

asv would end a config that it cannot read with a traceback or with status 1, which scripts take
for an answer. A config that it can read and that is not ours is left to asv.
"""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace

from asv import commands
from asv.commands import Command
from asv.commands.continuous import Continuous

from torchrl_asv.support.starting import exit_on_interrupt


def setup() -> None:
    usual_interrupt = signal.getsignal(signal.SIGINT)
    # Another program may import asv too.
    if is_program := "asv" in map(os.path.basename, sys.orig_argv[1:3]):
        exit_on_interrupt("asv")
    original = Command.run_from_args.__func__

    def run_from_args(cls: type, args: Namespace) -> int | None:
        from torchrl_asv.plugin.commands import check_config

        status = check_config(cls.__name__.lower(), args)
        if is_program:
            signal.signal(signal.SIGINT, usual_interrupt)
        return status or original(cls, args)

    Command.run_from_args = classmethod(run_from_args)
    theirs = Continuous.setup_arguments

    def setup_arguments(subparsers: object) -> ArgumentParser:
        from torchrl_asv.plugin.help import describe_continuous

        return describe_continuous(theirs(subparsers))

    Continuous.setup_arguments = staticmethod(setup_arguments)
    their_parser = commands.make_argparser

    def make_argparser() -> tuple[ArgumentParser, object]:
        from torchrl_asv.plugin.help import describe_commands

        parser, subparsers = their_parser()
        describe_commands(parser, subparsers)
        return parser, subparsers

    commands.make_argparser = make_argparser
