"""The asv plugin: the only package that replaces or subclasses parts of asv.

asv.conf.json names it as `.torchrl_asv.plugin`, and asv calls `setup` before it runs a command.
"""


def setup() -> None:
    from . import commands

    commands.install()
