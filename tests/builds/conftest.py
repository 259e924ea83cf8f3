import pytest
from fakes import Checkout


@pytest.fixture
def checkout(tmp_path):
    """As in pytorch/rl, no commit names its tensordict."""
    return Checkout(tmp_path / "my rl")
