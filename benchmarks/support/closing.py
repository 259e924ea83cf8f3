"""The end of a case, which is measured too."""

import gc
import sys


def close_buffers() -> None:
    """Those of the releases in which a replay buffer can be shut down."""
    kind = getattr(sys.modules.get("torchrl.data"), "ReplayBuffer", None)
    if kind and hasattr(kind, "shutdown"):
        for buffer in [each for each in gc.get_objects() if issubclass(type(each), kind)]:
            buffer.shutdown()
