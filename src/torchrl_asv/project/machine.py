"""Describes the machine without asking, unless the user has described it with `asv machine`."""

from typing import Any

from asv import util
from asv.machine import Machine, MachineCollection

from ..support.errors import Error


def describe(name: str | None) -> dict[str, Any]:
    name = name or Machine.get_unique_machine_name()
    if name in (".", "..", ".git") or "/" in name:
        raise Error(f"The machine name {name!r} cannot name a folder. Give another with -m.")
    try:
        return MachineCollection.load(name)
    except util.UserError:
        return Machine.get_defaults() | {"machine": name}
