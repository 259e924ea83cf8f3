"""Starts `torchrl-asv`, whose imports take long enough to be interrupted."""

import sys

from .support.starting import exit_on_interrupt


def main() -> int:
    exit_on_interrupt("torchrl-asv")
    from . import cli

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
