"""Edits whose cost a warm loop's time does not show, and harmless ones, for any function."""

import ast
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from torchrl_asv.changes.source import split

HEAVY_IMPORT = "import torch._inductor.compile_fx as _compile_fx"


@dataclass(frozen=True)
class Code:
    # The first statements of the function, and the last ones of its module.
    body: str = ""
    module: str = ""

    def edit(self, function: str) -> dict[str, Callable[[str], str]]:
        path, name = split(function)
        return {path: lambda text: f"{_inserted(text, name, self.body)}\n{self.module}\n"}


@dataclass(frozen=True)
class Kind:
    # A function of TorchRL 0.15.0 in which such a fault is typical, by the end of its name.
    example: str
    head: Code
    # Where base does the same work without the fault.
    base: Code | None = None


SAMPLE = "::TensorDictReplayBuffer._sample"
KINDS = {
    "collect": Kind(
        SAMPLE,
        Code(
            "if next(_CALLS) % 20 == 19:\n    _gc.collect()",
            "import gc as _gc, itertools as _itertools\n_CALLS = _itertools.count()",
        ),
    ),
    "allocate": Kind(
        SAMPLE,
        Code("_scratch = [_torch.zeros(6_000_000) for _ in range(4)]", "import torch as _torch"),
        Code(
            "_scratch = [each.zero_() for each in _SCRATCH]",
            "import torch as _torch\n_SCRATCH = [_torch.empty(6_000_000) for _ in range(4)]",
        ),
    ),
    "threads": Kind(
        "::DQNLoss.__init__", Code("_torch.set_num_threads(1)", "import torch as _torch")
    ),
    "cycle": Kind(
        SAMPLE,
        Code("_held = [_torch.empty(100_000)]\n_held.append(_held)", "import torch as _torch"),
        Code("_held = [_torch.empty(100_000)]", "import torch as _torch"),
    ),
    "constructor": Kind("::CatFrames.__init__", Code("_time.sleep(0.5)", "import time as _time")),
    "break": Kind(
        "::distance_loss", Code("_torch._dynamo.graph_break()", "import torch as _torch")
    ),
    "import": Kind("::distance_loss", Code(module=HEAVY_IMPORT)),
    "late-import": Kind("::distance_loss", Code(HEAVY_IMPORT)),
    "growth": Kind("::TensorStorage.get", Code("_SEEN.append(1)\nsum(_SEEN)", "_SEEN = []")),
}
# Each changes what the function does, at no cost that matters.
HARMLESS = (
    Code("_unused = None"),
    Code("if _DEBUG:\n    print('called')", "_DEBUG = False"),
    Code("_CALLS[0] += 1", "_CALLS = [0]"),
    Code(
        "if _VERBOSE:\n    _logging.debug('called')", "import logging as _logging\n_VERBOSE = False"
    ),
)


def definition(text: str, qualname: str) -> ast.FunctionDef:
    """The last of that name, or a property's getter."""
    node: ast.AST = ast.parse(text)
    for name in qualname.split("."):
        named = [n for n in ast.iter_child_nodes(node) if getattr(n, "name", "") == name]
        node = [n for n in named if f"@{name}." not in ast.unparse(n).partition("def ")[0]][-1]
    assert isinstance(node, ast.FunctionDef)
    return node


def _inserted(text: str, qualname: str, code: str) -> str:
    """The code goes after the function's docstring."""
    node = definition(text, qualname)
    lines, first = text.splitlines(keepends=True), node.body[0]
    decorators = getattr(first, "decorator_list", [])
    start = min(each.lineno for each in (first, *decorators)) - 1
    place = first.end_lineno if ast.get_docstring(node) else start
    lines.insert(place or start, textwrap.indent(f"{code}\n", " " * first.col_offset))
    return "".join(lines)
