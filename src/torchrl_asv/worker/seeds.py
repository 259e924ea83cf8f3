"""Equal seeds, so that both sides take the same branches."""

import random
import sys

SEED = 0


def seed_all() -> None:
    random.seed(SEED)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(SEED)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(SEED)
