"""Families: one short class over a table of recipes, with a case for each row."""

import contextlib
import importlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import device
from .about import About
from .base import Extended, extended
from .sizes import warm_ups
from .versions import recipe_fingerprint

Call = Callable[[], Any]
WARM_UP_CALLS = 2


class Recipes(dict[str, Callable[..., Any]]):
    """Write it as `Recipes({"Name": lambda: ...})`, so that no row runs before its case does.

    A row's name starts with the class or function that it measures. Each has its own version.
    """

    def __init__(self, rows: Mapping[str, Callable[..., Any]]) -> None:
        super().__init__(rows)
        caller = sys._getframe(1)
        self.place = caller.f_globals["__name__"], caller.f_lineno


class Family(Extended):
    recipes: Recipes
    # Further parameters, by name.
    variants: Mapping[str, Sequence[Any]] = {}
    multiprocess = False

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "recipes"):
            vars_ = {"recipe": list(cls.recipes), **cls.variants}
            cls.params, cls.param_names = tuple(vars_.values()), tuple(vars_)  # type: ignore[attr-defined]

    def about(self, recipe: str, *_: object) -> About:
        version = recipe_fingerprint(*self.recipes.place, recipe)
        return extended(multiprocess=self.multiprocess)._replace(recipe=version)

    def prepare(self, recipe: Any, *variant: Any) -> Call:
        """What the timed method calls. As a rule, that is what the recipe gives."""
        return recipe(*variant)

    def setup(self, recipe: str, *variant: Any) -> None:
        device.start_on_cpu()
        with skipping_absent():
            self.call = self.prepare(self.recipes[recipe], *variant)
            for _ in range(warm_ups(WARM_UP_CALLS)):
                self.call()


def api(name: str) -> Any:
    """A module of TorchRL's that some releases lack."""
    parts = f"torchrl.{name}".split(".")
    if not all(importlib.util.find_spec(".".join(parts[: n + 1])) for n in range(len(parts))):
        raise NotImplementedError(f"API absent: torchrl.{name}")
    return importlib.import_module(f"torchrl.{name}")


@contextlib.contextmanager
def skipping_absent() -> Iterator[None]:
    """Skips when the suite's own code names an attribute or an argument that does not exist."""
    try:
        yield
    except (AttributeError, TypeError) as error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        ours = [f for f in frames if f.f_globals["__name__"].startswith(__name__.split(".")[0])]
        keyword = re.search(r"unexpected keyword argument '(\w+)'", str(error))
        named = keyword and any(repr(keyword[1]) in repr(f.f_code.co_consts) for f in ours)
        asker = [f for f in frames if f.f_code.co_name != "__getattr__"][-1]
        if named or (isinstance(error, AttributeError) and asker in ours):
            raise NotImplementedError(f"API absent: {error}") from error
        raise
