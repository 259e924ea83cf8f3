import pickle
import sys
from types import ModuleType

import pytest

from torchrl_asv.worker.witnesses import Witnesses


@pytest.fixture
def watched(monkeypatch):
    """The witnesses, and a way to run code as a module of some package."""
    real = [1]
    torch = ModuleType("torch")
    vars(torch).update(get_num_threads=lambda: real[-1], set_num_threads=real.append)
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    witnesses = Witnesses()
    witnesses.install()
    witnesses.threads = 8
    yield witnesses, lambda code, module="torchrl.x": exec(code, {"__name__": module, "t": torch})
    witnesses.restore_functions()


@pytest.mark.parametrize(
    ("code", "module", "left"),
    [
        ("t.set_num_threads(1)", "torchrl.x", 1),
        ("t.set_num_threads(1)", "benchmarks.x", 8),
        ("n = t.get_num_threads(); t.set_num_threads(1); t.set_num_threads(n)", "torchrl.x", 8),
    ],
)
def test_the_threads_that_a_user_would_be_left_with(watched, code, module, left):
    witnesses, run = watched
    run(code, module)
    assert witnesses.threads == left


def test_a_follow_up_tells_torchrl_the_users_threads(watched):
    witnesses, run = watched
    witnesses.tell_threads = True
    run("t.set_num_threads(t.get_num_threads() - 2); t.saved = t.get_num_threads()")
    assert witnesses.threads == 6
    assert type(pickle.loads(pickle.dumps(sys.modules["torch"].saved))) is int


def test_a_watched_function_can_be_sent_to_a_worker(watched):
    function = sys.modules["torch"].set_num_threads
    assert pickle.loads(pickle.dumps(function)) is function


def test_only_torchrls_full_collections_and_imports_count(watched):
    witnesses, run = watched
    code = "import gc\ndef f(): gc.collect(0); gc.collect()\nf()\n"
    code += "try: import no_such_module\nexcept ImportError: pass"
    run(code)
    run(code, "benchmarks.x")
    assert witnesses.collections == {"torchrl.x.f": 1} and witnesses.imports == {"torchrl.x": 1}
