"""asv's git repository type, pointed at the chosen repository, with readable errors."""

from asv.plugins.git import Git
from asv.repo import NoSuchNameError

from ..project.project import Session
from ..support.errors import Error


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
        return self._repository.hashes(range_spec)
