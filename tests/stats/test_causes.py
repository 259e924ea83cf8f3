"""Which functions a profile's difference is blamed on."""

from torchrl_asv.stats.causes import explain


def profile(code, **seconds):
    callees = {"edited": ["callee"]}
    functions = {
        name: {"function": name, "file": "f.py", "line": 1, "callee": None, "calls": 1}
        | {"callees": callees.get(name, []), "code": code * (name == "edited"), "seconds": spent}
        for name, spent in ({"a": 20, "b": 20, "c": 20, "edited": 5, "callee": 5} | seconds).items()
    }
    total = sum(row["seconds"] for row in functions.values())
    return {"functions": functions, "seconds": total, "python_calls": 1, "operations": None}


def test_the_edit_and_its_callees_come_first_and_noise_is_left_out():
    base = profile("old", noisy=20, far=10)
    head = profile("new", noisy=24, far=40, callee=15)
    assert [s.function for s in explain(base, head, 1).suspects] == ["edited", "callee", "far"]


def test_nothing_is_named_with_a_share_against_the_verdict():
    base, head = profile("old", far=10), profile("new", edited=4, callee=1, far=40)
    shares = {s.function: s.share for s in explain(base, head, 1).suspects}
    assert shares == {"edited": 0, "far": 30 / 80}
