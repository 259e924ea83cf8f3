"""The bytes of tensors, which neither Python nor every allocator accounts for."""

import contextlib
import gc
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any


def bytes_among(objects: Iterable[Any]) -> int:
    """Of the tensors among these. A storage that several share counts once."""
    if not (torch := sys.modules.get("torch")):
        return 0
    sizes = {}
    for tensor in (each for each in objects if issubclass(type(each), torch.Tensor)):
        # A lazy module's parameter and a tensor under vmap have no storage.
        with contextlib.suppress(RuntimeError, ValueError):
            sparse = tensor.layout != torch.strided and not tensor.is_nested
            storage = (tensor._values() if sparse else tensor).untyped_storage()
            if storage.data_ptr():
                sizes[storage.device, storage.data_ptr()] = storage.nbytes()
    return sum(sizes.values())


def reachable(root: object) -> Iterable[object]:
    """The object and all that it holds, without code and what code can name."""
    found, pending = {id(root): root}, [root]
    while pending:
        for each in gc.get_referents(pending.pop()):
            shared = issubclass(type(each), type | ModuleType | FunctionType)
            if not shared and id(each) not in found:
                found[id(each)] = each
                pending.append(each)
    return found.values()
