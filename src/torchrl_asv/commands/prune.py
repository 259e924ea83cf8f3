"""`torchrl-asv prune` and `asv rm`: remove stored results, after showing which."""

from collections.abc import Sequence

from ..history import queries
from ..history.queries import PruneOptions
from ..history.removal import Matches, Removal
from ..history.store import Store
from ..project.project import Project
from ..report import removal as wording
from ..report.output import show
from ..support.errors import Error


def prune(project: Project, options: PruneOptions, confirmed: bool) -> None:
    store = Store(project.results)
    with store.locked():
        _remove(store, queries.for_prune(project, store, options), confirmed, options.given)


def rm(project: Project, patterns: Sequence[str], confirmed: bool) -> None:
    store = Store(project.results)
    with store.locked():
        _remove(store, queries.for_rm(patterns), confirmed, patterns)


def _remove(store: Store, matches: Matches, confirmed: bool, typed: Sequence[str]) -> None:
    removal = Removal(store, matches)
    if not removal.cases:
        raise Error("No stored result matches all of that. `asv show` lists what is stored.")
    show(wording.preview(removal.cases, removal.commits, removal.machines))
    if confirmed or wording.user_agrees():
        show(wording.done(store.root, removal.commit(" ".join(typed))))
    else:
        show(wording.DECLINED)
