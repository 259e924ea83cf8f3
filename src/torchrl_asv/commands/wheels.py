"""`torchrl-asv wheels`: a folder with which another machine works without a network."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ..builds import releases
from ..builds.index import Index
from ..builds.wheelhouse import Target, Wheelhouse
from ..project import layout, npm
from ..report import flame_graph
from ..site import libraries
from ..support import offline
from ..support.console import say
from ..support.errors import Error
from ..support.scratch import temporary_folder


def wheels(folder: Path, versions: Sequence[str], target: Target, most_megabytes: float) -> None:
    releases.require_empty(folder)
    index = Index(Path(sys.executable), layout.state_folder("logs"), target.pip_options)
    with temporary_folder(folder.parent) as scratch:
        (draft := scratch / "folder").mkdir()
        house = Wheelhouse(target, index, draft, scratch)
        try:
            house.add_releases(versions or releases.BUILT_IN[-2:])
            house.add_needs()
            npm.pack(flame_graph.FOLDER, flame_graph.LIBRARIES, draft)
            npm.pack(libraries.LOCKED, (*libraries.FILES.values(), *libraries.OURS), draft)
            if house.megabytes > most_megabytes:
                raise Error(_too_large(draft, house.megabytes))
            house.add_simulators(most_megabytes)
        except Error as error:  # it is this very command that the advice names
            raise Error(str(error).replace(offline.ADVICE, "").rstrip()) from None
        megabytes = house.megabytes
        draft.rename(folder)
    say(f"{folder} holds {megabytes:.1f} MB. Copy it to the other machine, and set there:")
    print(f'  export PIP_NO_INDEX=1 PIP_FIND_LINKS="$PWD/{folder.name}"', end=" ")
    print('TORCHRL_ASV_PYTHON="$(which python3)"')


def _too_large(draft: Path, megabytes: float) -> str:
    largest = sorted(draft.glob("*.whl"), key=lambda path: -path.stat().st_size)[:5]
    names = ", ".join(dict.fromkeys(path.name.partition("-")[0] for path in largest))
    return (
        f"Without any simulator, the folder already takes {megabytes:.1f} MB. The largest are"
        f" {names}. Name what the other machine has in --has, or fewer releases, or raise --max-mb."
    )
