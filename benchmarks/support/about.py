"""What a benchmark class says about each of its cases, through its `about` method."""

from collections.abc import Sequence
from typing import NamedTuple


class About(NamedTuple):
    """Facts for selecting and scheduling one case. None of them changes its work."""

    upstream_ids: Sequence[str] = ()
    set: str = "core"
    devices: Sequence[str] = ("cpu",)
    multiprocess: bool = False
    # Whether it uses `torch.compile`. Every case of the `compiled` set does.
    compiles: bool = False
    # The version of its row, in a family over a table of recipes.
    recipe: str = ""
    # Why it is not run on a GPU, until it has been seen to work there.
    cuda_skip: str = ""
    # Its pairs scatter too much for a verdict, so a change gets steadier cases where it can.
    erratic: bool = False


ANY_DEVICE = ("cpu", "cuda")
