"""`torchrl-asv init`: writes the config in the working folder."""

import json
from pathlib import Path

from ..git.repository import DEFAULT_BRANCHES, URL, Repository
from ..project import config, layout
from ..report.output import show
from ..support.errors import Error


def init(repo: str | None, path: Path) -> None:
    if repo is None and Path("torchrl/__init__.py").is_file() and Path(".git").exists():
        repo = "."
    branch = DEFAULT_BRANCHES[0]
    if repo and not URL.match(repo):
        repository = Repository(Path(repo).expanduser().resolve())
        branch = next(filter(repository.has, DEFAULT_BRANCHES), branch)
    contents = config.contents(repo or layout.BUILT_IN_HISTORY, layout.INSTALLED_SUITE, branch)
    text = json.dumps(contents, indent=4) + "\n"
    for existing in (path, Path(f"{path}c")):
        if existing.exists() and existing.read_bytes() != text.encode():
            raise Error(
                f"{existing.absolute()} exists and differs. Edit it, or move it away first."
            )
    path.write_text(text, "utf-8")
    where = f" for the repository {repo!r}. Next:" if repo else ". Next: TORCHRL_REPO=/path/to/rl"
    show(f"Wrote {path}{where} asv continuous {branch} HEAD")
