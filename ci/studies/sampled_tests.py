"""A pytest plugin: one seeded case of each test function, in a seeded order, without a network."""

import os
import random
import runpy
from typing import Any


def pytest_collection_modifyitems(items: list[Any]) -> None:
    random.Random(0).shuffle(items)
    items[:] = {item.nodeid.partition("[")[0]: item for item in items}.values()
    # This package is not in the benchmark environment.
    runpy.run_path(os.environ["SECLUSION"])["Seclusion"]().test_is_running = True
