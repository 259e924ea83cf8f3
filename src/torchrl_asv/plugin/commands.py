"""Puts our commands in place of asv's, and our exit status on all of them."""

import functools
import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from asv import util
from asv.commands import Command
from asv.config import Config
from asv.console import log

from ..project import config
from ..project.project import Project
from ..report import files
from ..support.console import say
from ..support.errors import Error
from ..support.program import run_program
from . import flags, stock
from .environment import asv_config, libraries
from .stock import Original


def install() -> None:
    for command in util.iter_subclasses(Command):
        if not isinstance(original := command.run_from_conf_args, functools.partial):
            ours = functools.partial(_run, command.__name__.lower(), original)
            command.run_from_conf_args = staticmethod(ours)


def check_config(name: str, args: Namespace) -> int:
    """For the mistakes at which asv would stop before it loads a plugin. Returns 0 for none."""

    def check() -> None:
        conf = config.load(args.config)
        if conf.environment_type == "torchrl" and config.PLUGIN not in conf.plugins:
            config.check(conf)
            raise Error(
                f'`plugins` in {config.NAME} lacks "{config.PLUGIN}". Add it, with the dot.'
            )

    return _guarded(name, check)


def _run(name: str, original: Original, conf: Config, args: Namespace) -> int:
    return _guarded(name, lambda: _dispatch(name, original, conf, args))


def _guarded(name: str, main: Callable[[], int | None]) -> int:
    def translated() -> int | None:
        try:
            return main()
        except util.UserError as error:
            raise Error(str(error)) from None
        finally:
            log.flush()

    report = functools.partial(files.save_error, search=name == "find")
    return run_program("asv", translated, report if name in ("continuous", "find") else None)


def _dispatch(name: str, original: Original, conf: Config, args: Namespace) -> int | None:
    # With --config, asv has left the folder that the user's relative paths start from.
    typed_in = Path(os.environ.get("PWD", ".") if args.config else ".")
    fetch = not getattr(args, "no_pull", False)
    project = Project(conf, typed_in, fetch=fetch, config_file=args.config)
    head = getattr(args, "branch", None) or getattr(args, "revision", None)
    project.libraries = libraries(project, getattr(args, "env_spec", None), head)
    if name in flags.OVER_RESULTS:
        return flags.OVER_RESULTS[name](project, args)
    shows_no_values = name == "show" and (args.durations or not args.commit)
    if name in flags.READING and not (project.settings.stock or shows_no_values):
        return flags.READING[name](project, args)
    if name not in (*flags.MEASURING, "setup", "check") or getattr(args, "gui", None) == "list":
        return original(asv_config(project), args)
    if getattr(args, "parallel", 1) != 1:
        say("--parallel has no effect: Builds are made one at a time.")
        args.parallel = 1
    if name not in flags.MEASURING:
        return stock.run(name, original, project, args)
    if project.settings.stock:
        project.refuse_variables(f"stock `asv {name}`")
        return stock.run(name, original, project, args)
    if name != "continuous":
        project.refuse_variables(f"`asv {name}`")
    return flags.MEASURING[name](project, args)
