"""torch's two ways to see each operation on tensors."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, cast

# It gets a function with its arguments.
Hook = Callable[[Any, Sequence[Any], Mapping[str, Any]], Any]


def before_operations(observe: Hook) -> AbstractContextManager[object]:
    """Those that are dispatched."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Mode(TorchDispatchMode):
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            """Or torch would import it, which takes seconds."""
            return "torch._dynamo" in sys.modules

        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            observe(op, args, kwargs or {})
            return op(*args, **(kwargs or {}))

    return cast(AbstractContextManager[object], Mode())


def in_place_of_functions(run: Hook) -> AbstractContextManager[object]:
    """The outermost of torch's functions and methods."""
    from torch.overrides import TorchFunctionMode

    class Mode(TorchFunctionMode):
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            return run(func, args, kwargs or {})

    return cast(AbstractContextManager[object], Mode())
