"""What the flags of `asv continuous` mean for a paired comparison. None is ignored in silence."""

import argparse
import math
from dataclasses import dataclass
from typing import Any

from asv.commands import common_args

from ..stats import rule
from ..support.errors import Error


@dataclass(frozen=True)
class Flags:
    floor: float
    fixed_pairs: int | None

    @classmethod
    def read(cls, args: Any) -> "Flags":
        attributes = args.attribute or {}
        refused = {
            "--no-stats": (not args.use_stats, "a verdict is a statistical statement"),
            "--append-samples": (args.append_samples, "only samples taken side by side compare"),
            "--no-interleave-rounds": (
                args.interleave_rounds is False,
                "the sides always alternate",
            ),
            "-a repeat": ("repeat" in attributes, "pairs decide, not samples; use -a rounds=N"),
            "-a version": ("version" in attributes, "a comparison stores no series"),
        }
        refuse(refused)
        floor = args.factor if factor_given(args) else rule.DEFAULT_FLOOR
        if not 1 <= floor < math.inf:
            raise Error(f"--factor is {floor}. Give 1 or more: 1.1 ignores changes below 10%.")
        pairs = attributes.get("rounds")
        if pairs is not None and pairs < rule.PAIRS_FOR_CHANGE:
            raise Error(
                f"-a rounds={pairs} is too few process pairs to prove a change."
                f" Give {rule.PAIRS_FOR_CHANGE} or more, or leave it out."
            )
        return cls(floor, pairs)


def refuse(flags: dict[str, tuple[Any, str]]) -> None:
    """For each flag: whether it was given, and why it cannot apply."""
    for flag, (given, why) in flags.items():
        if given:
            raise Error(
                f"{flag} does not apply here: {why}. Leave it out, or set TORCHRL_ASV_STOCK=1."
            )


def factor_given(args: Any) -> bool:
    """A typed 1.1 equals asv's default, but is another object, however the flag was abbreviated."""
    parser = argparse.ArgumentParser()
    common_args.add_compare(parser)
    return args.factor is not parser.get_default("factor")
