"""Puts a Session around each of asv's commands, and our parts in place of asv's."""

import contextlib
import re
import traceback
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from asv import runner, util
from asv.benchmarks import Benchmarks
from asv.commands import Command
from asv.console import log
from asv.machine import Machine

from ..commands import compare as continuous
from ..commands import find, run
from ..commands import publish as stored
from ..project import machine
from ..project.environment import our_environments
from ..project.project import Session
from ..report import files
from ..support.console import say
from ..support.errors import NO_ANSWER, Error
from ..support.processes import interruptible
from .repo import TorchRLRepo  # noqa: F401  (asv finds it among the subclasses of its own)
from .spawner import Spawner

Original = Callable[[Any, Any], int | None]

# The commands that write a report, and the list in it.
REPORTED = {"continuous": "cases", "find": "culprits"}


def install() -> None:
    for command in util.iter_subclasses(Command):
        original = command.run_from_conf_args
        if not hasattr(original, "wrapped"):
            command.run_from_conf_args = staticmethod(_wrap(command.__name__.lower(), original))


def _wrap(name: str, original: Original) -> Original:
    def command(conf: Any, args: Any) -> int | None:
        try:
            session = Session(conf, args)
            if name in stored.COMMANDS:
                with interruptible():
                    stored.COMMANDS[name](session, args)
                return 0
            if name not in ("run", "continuous", "find", "profile", "setup", "check"):
                return original(conf, args)
            with session.exclusive(), patch.object(Machine, "load", machine.load):
                return _run_measuring(name, original, session, args)
        except (Error, util.UserError) as error:
            message = str(error)
        except KeyboardInterrupt:
            message = "Interrupted."
        except OSError as error:
            message = traceback.format_exc() if args.verbose else f"{error}. Add -v to see where."
        except Exception:  # Python would exit 1, which scripts read as an answer
            message = f"This is a fault in torchrl-asv. Please report it.\n{traceback.format_exc()}"
        log.error(message)
        if name in REPORTED:
            with contextlib.suppress(OSError):
                files.save_error(message, REPORTED[name])
        return NO_ANSWER

    command.wrapped = original  # type: ignore[attr-defined]
    return command


def _run_measuring(name: str, original: Original, session: Session, args: Any) -> int | None:
    if getattr(args, "parallel", 1) != 1:
        log.warning("--parallel has no effect: Builds are made one at a time.")
        args.parallel = 1
    if name == "setup":
        original(session.conf, args)  # its return value would make asv exit 1
        return 0
    if name == "check" or getattr(args, "gui", None) == "list":
        return original(session.conf, args)
    _choose(name, session, args)
    stock = session.settings.stock
    if stock or name != "continuous":
        session.refuse_variables(f"{'stock ' * stock}`asv {name}`")
    if not stock:
        our_environments(session.conf, args.env_spec)
    say(f"Repository {session.repository.location}")
    if name == "continuous":
        return (
            continuous.run_stock(session, args, original)
            if stock
            else continuous.run(session, args)
        )
    if name == "find":
        files.retire()
        if not stock:
            return find.run(session, args)
    if name == "run" and not stock:
        return run.run(session, args)
    with contextlib.ExitStack() as parts:
        if not stock:
            parts.enter_context(patch.object(Benchmarks, "discover", _discover))
            parts.enter_context(patch.object(runner, "get_spawner", Spawner))
        try:
            return original(session.conf, args)
        except KeyError as error:
            if name == "profile" and error.args == (session.cases[0].family,):
                raise Error("There is no profile, because the case did not run.") from None
            raise


def _choose(name: str, session: Session, args: Any) -> None:
    """Choose cases by our rules, and restate the choice in asv's terms."""
    argument = "benchmark" if name == "profile" else "bench"
    patterns = getattr(args, argument) or []
    if patterns == ["just-discover"]:
        return
    cases = session.choose([patterns] if isinstance(patterns, str) else patterns)
    exact = [f"^{re.escape(case.name)}$" for case in cases]
    if name in ("run", "continuous"):
        args.bench = exact
        return
    families = sorted({case.family for case in cases})
    if len(families) > 1 and (name == "profile" or session.settings.stock):
        raise Error(f"{patterns!r} matches several benchmarks. Name one: {', '.join(families)}")
    setattr(args, argument, f"(?:{'|'.join(exact)})")


def _discover(
    conf: Any, repo: Any, environments: Any, commit_hash: list[str], regex: Any = None
) -> Benchmarks:
    return Benchmarks(conf, Session.current.suite.benchmarks, regex)
