"""Notes on what a comparison cannot show."""

from collections.abc import Sequence

from ..builds.builder import Build
from ..project.project import Project
from ..support.console import count
from .request import Request

# `same` cannot be shown for a time within less than this, because of `rule.SYSTEMATIC`.
FINEST_FACTOR = 1.015


def of_run(
    project: Project, request: Request, builds: Sequence[Build], *, has_shares: bool
) -> list[str]:
    """`has_shares` says that the report gives each package its share of a change."""
    base, head = builds
    notes = [build.warning for build in builds if build.warning]
    if figure := project.settings.figure:
        notes.append(str(figure))
    if base.tensordict != head.tensordict and not has_shares:
        notes.append(
            "The sides have different tensordicts, so a change may come from either package."
        )
    if base.runtime != head.runtime:
        old, new = (build.runtime.version("torch") for build in builds)
        notes.append(f"The sides have torch {old} and {new}.")
    if request.factor and request.factor < FINEST_FACTOR:
        notes.append(f"Times are seldom shown to be `same` with a --factor under {FINEST_FACTOR}.")
    return notes


def cases_outside(project: Project, request: Request, chosen: int) -> list[str]:
    """How many of the suite's cases were not asked for, if there are any."""
    settings = project.settings
    if not (left_out := len(project.suite.cases) - chosen):
        return []
    chooser = "-b" if request.patterns else f"TORCHRL_ASV_SET={settings.set}"
    device = "" if settings.device == "cpu" else f" on {settings.device}"
    return [f"Not run: {count(left_out, 'case')} of the suite outside {chooser}{device}."]
