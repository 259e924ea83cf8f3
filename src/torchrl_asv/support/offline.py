"""A machine without a network, where pip's own variables name a folder of `torchrl-asv wheels`.

ci/offline_venv.py runs this file by its path, so it imports nothing of ours.
"""

import os
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote

# In the order in which a folder takes them in, while they fit.
SIMULATORS = (("gymnasium", "ale-py"), ("mujoco",), ("dm-control",))
# The pins of the simulators that a folder holds, and of what they need.
SIMULATOR_LIST = "simulators.txt"
ADVICE = (
    "Without a network: on a connected machine, fill a folder with `torchrl-asv wheels`. Here, set"
    " PIP_FIND_LINKS to its absolute path, PIP_NO_INDEX=1 and TORCHRL_ASV_PYTHON."
)


def without_index() -> bool:
    return os.environ.get("PIP_NO_INDEX", "").lower() in ("1", "y", "yes", "t", "true", "on")


def carried(pattern: str) -> Path | None:
    """Such a file of the folder. pip runs elsewhere, so a relative path does not count."""
    links = os.environ.get("PIP_FIND_LINKS", "").split()
    folders = (unquote(link[7:]) if link.startswith("file://") else link for link in links)
    paths = (Path(os.path.expanduser(folder)) for folder in folders)
    return next((file for path in paths if path.is_absolute() for file in path.glob(pattern)), None)


def simulators(installed: Collection[str]) -> dict[str, str]:
    """The versions that the folder adds to an environment. They never mix with its simulators."""
    listed = carried(SIMULATOR_LIST)
    if not listed or any(name in installed for group in SIMULATORS for name in group):
        return {}
    pairs = (line.partition("==") for line in listed.read_text().split())
    return {name: version for name, _, version in pairs if name not in installed}
