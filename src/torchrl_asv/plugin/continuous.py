"""`asv continuous`: asv's comparison, on two Builds that share a tensordict where they can."""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from asv import environment

from ..console import say
from .environment import TorchRLEnvironment
from .session import Session


def run(session: Session, args: Any, original: Callable[[Any, Any], int | None]) -> int | None:
    head = session.repository.commit(args.branch)
    base = session.repository.commit(args.base or f"{head.hash}^")
    environments = list(environment.get_environments(session.conf, args.env_spec))
    for env in environments:
        if isinstance(env, TorchRLEnvironment):
            old, new = env.builder.pair(base, head)
            say(f"Base {old}")
            say(f"Head {new}")
            env.compare(old, new)
    with patch.object(environment, "get_environments", lambda *_: environments):
        return original(session.conf, args)
