"""A script may print `900 ms` on one side and `1.8 s` on the other. Such figures are no pair."""

from ..worker.figures import unit_noted_in
from ..worker.protocol import ScriptSpec
from .outcomes import FailedError, Outcome


def refuse_two_units(outcome: Outcome) -> None:
    spec = outcome.task.case.spec
    if not (outcome.pair and isinstance(spec, ScriptSpec) and spec.figure):
        return
    old, new = (unit_noted_in(output) for output in outcome.outputs)
    if old != new:
        error = FailedError(
            f"its figure is in {old or 'no unit'} on one side and in {new or 'no unit'} on the"
            " other. Let the script print it in one unit, whatever its size"
        )
        outcome.pair, outcome.problems = None, [error, error]
