"""asv's git repository type, pointed at the chosen repository, with readable errors."""

import re
import shlex

from asv.plugins.git import Git
from asv.repo import NoSuchNameError

from ..builds.git import GitError
from ..errors import Error
from .session import Session


class UnknownRevisionError(Error, NoSuchNameError):
    """asv catches this where it can do without the name, and shows our message where it cannot."""


class TorchRLRepo(Git):
    dvcs = "torchrl"

    def __init__(self, url: str, mirror_path: str) -> None:
        self._repository = Session.current.repository
        super().__init__(str(self._repository.path), mirror_path)
        self._default_branch = "main"

    @classmethod
    def url_match(cls, url: str) -> bool:
        return False

    def get_hash_from_name(self, name: str | None) -> str:
        try:
            return self._repository.commit(self.get_branch_name(name)).hash
        except Error as error:
            raise UnknownRevisionError(str(error)) from None

    def get_hashes_from_range(self, range_spec: str) -> list[str]:
        try:
            words = shlex.split(range_spec)
            return self._repository.git("rev-list", "--first-parent", *words, "--").split()
        except (GitError, ValueError) as error:
            for word in range_spec.split():
                for name in re.split(r"\.{2,3}", word.lstrip("^").removesuffix("^!")):
                    if name and not name.startswith("-"):
                        self._repository.commit(name)
            reason = str(error).splitlines()[0]
            raise Error(
                f"{range_spec!r} is not a range of commits, such as A..B or A^!: {reason}"
            ) from None
