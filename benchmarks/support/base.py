"""What the classes of the extended set have in common."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property

from .about import About
from .closing import close_buffers
from .sizes import Size
from .versions import WorkVersion


class Extended:
    """Closes whatever `setup` hands to `cleanup`."""

    version = WorkVersion()
    size = Size()
    timeout = 300

    @cached_property
    def cleanup(self) -> ExitStack:
        return ExitStack()

    def teardown(self, *_: object) -> None:
        self.cleanup.close()
        close_buffers()


def extended(
    *upstream_ids: str,
    devices: Sequence[str] = ("cpu",),
    multiprocess: bool = False,
    compiles: bool = False,
) -> About:
    return About(upstream_ids, "extended", devices, multiprocess, compiles)
