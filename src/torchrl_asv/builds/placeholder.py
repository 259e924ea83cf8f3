"""A Build's `torchrl._torchrl` while that is not compiled. The file is copied there.

It imports as the extension does, so TorchRL takes no fallback. Any use of it tells the driver,
which then compiles the extension and starts again.
"""

import os
from typing import NoReturn

MARK = "torchrl-asv: the extension is needed"


class _Uncompiled(type):
    def __call__(cls, *_: object, **__: object) -> NoReturn:
        os.write(2, f"\n{MARK}\n".encode())
        raise SystemExit(MARK)

    def __getattr__(cls, name: str) -> type:
        return __getattr__(name)


def __getattr__(name: str) -> type:
    if name.startswith("_"):
        raise AttributeError(name)
    return _Uncompiled(name, (), {})
