"""Stand-ins for the libraries that a suite imports. They note where a real one might differ."""

import builtins
import dis
import importlib.metadata
import importlib.util
import inspect
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NoReturn

# The special methods for which a stand-in would have to make up an answer.
QUESTIONS = (
    *("bool", "repr", "str", "format", "fspath", "dir", "int", "float", "index"),
    *("eq", "ne", "lt", "le", "gt", "ge", "len", "iter", "contains", "enter", "exit"),
    *("instancecheck", "subclasscheck", "neg", "setitem"),
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"),
    *("radd", "rsub", "rmul", "rtruediv", "rfloordiv", "rmod", "rpow"),
)
# These tell what is installed, without an import statement.
PROBES = {
    importlib: ("import_module",),
    importlib.util: ("find_spec",),
    importlib.metadata: ("distribution", "distributions", "metadata", "version"),
}


class StandIns:
    def __init__(self, suite: str, stands_in: Callable[[str, str], bool]) -> None:
        """`stands_in` gets the top packages of an import and of its importer."""
        # Whether the suite's import did more with one than to import it and give it a name.
        self.used = False
        # Whether it needed an answer of one, so that a module failed.
        self.asked = False
        self._suite = suite
        self._stands_in = stands_in
        self._real_import = builtins.__import__

    def install(self) -> None:
        builtins.__import__ = self._import
        for module, names in PROBES.items():
            for name in names:
                setattr(module, name, self._noting(getattr(module, name)))

    def _noting(self, probe: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*arguments: Any, **keywords: Any) -> Any:
            self.used |= _package(sys._getframe(1)) == self._suite
            return probe(*arguments, **keywords)

        return noted

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        frame = sys._getframe(1)
        library, *parts = name.split(".")
        if level or not self._stands_in(library, _package(frame)):
            return self._real_import(name, globals, locals, fromlist, level)
        self.used |= _may_catch(frame)
        module = StandIn(self)
        vars(module).update(dict.fromkeys(fromlist or parts, module))
        return module


class StandIn:
    def __init__(self, record: StandIns) -> None:
        self._record = record

    def __getattr__(self, name: str) -> "StandIn":
        self._record.used = True
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: object, **_: object) -> "StandIn":
        if len(arguments) == 1 and any(map(_is_definition, arguments)):  # as a decorator
            self._refuse()
        return self._derive()

    def __mro_entries__(self, bases: tuple[type, ...]) -> tuple[type, ...]:
        self._record.used = True
        return ()

    def __hash__(self) -> int:
        return id(self._derive())

    def _derive(self, *_: object) -> "StandIn":
        self._record.used = True
        return self

    def _refuse(self, *_: object) -> NoReturn:
        self._record.used = self._record.asked = True
        raise TypeError("its list of cases depends on a library that it imports")

    __getitem__ = __or__ = __ror__ = _derive


for question in QUESTIONS:
    setattr(StandIn, f"__{question}__", StandIn._refuse)


def _is_definition(value: object) -> bool:
    return inspect.isclass(value) or inspect.isfunction(value)


def _package(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]


def _may_catch(frame: FrameType | None) -> bool:
    """Whether the suite could go on from here after an ImportError."""
    while frame:
        if _package(frame) not in (*sys.stdlib_module_names, __name__.partition(".")[0]):
            handlers = dis.Bytecode(frame.f_code).exception_entries  # type: ignore[attr-defined]
            if any(each.start <= frame.f_lasti < each.end for each in handlers):
                return True
        frame = frame.f_back
    return False
