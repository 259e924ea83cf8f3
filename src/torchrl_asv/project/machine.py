"""Describes the machine without asking, unless the user has described it with `asv machine`."""

from typing import Any

from asv import util
from asv.machine import Machine, MachineCollection

from ..support.errors import Error


def load(machine_name: str | None = None, _path: str | None = None, **_: Any) -> Machine:
    name = machine_name or Machine.get_unique_machine_name()
    if name in (".", "..", ".git") or "/" in name:
        raise Error(f"The machine name {name!r} cannot name a folder. Give another with -m.")
    try:
        facts = MachineCollection.load(name, _path=_path)
    except util.UserError:
        facts = Machine.get_defaults() | {"machine": name}
    machine = Machine()
    vars(machine).update(facts)
    return machine
