"""Changed statements that no case executes are timed with the repository's own tests."""

import pytest
from fakes import write

WORK = """\
import time
class Buffer:
    def add(self, kind):
        if kind == "rare":
            self.convert()
            self.rare = 1
    def convert(self):
        self.kept = 1
def send():
    return 1
def configure():
    return 2
def wait():
    return 3
def unused():
    return 4
"""
TESTS = """
import pathlib, pytest, socket, time, torchrl
def test_add_rare_by_name_only(): torchrl.Buffer().add("plain")
@pytest.mark.parametrize("kind", ["plain", "rare"])
def test_kinds(kind):
    pathlib.Path("litter").write_text("")
    for _ in range(3):
        torchrl.Buffer().add(kind)
def test_send():
    socket.getaddrinfo("localhost", 80)
    torchrl.send()
def test_configure():
    pytest.importorskip("hydra")
    torchrl.configure()
def test_wait(monkeypatch):
    monkeypatch.setattr(time, "sleep", int)
    torchrl.wait()
"""
SUITE = "import torchrl\ndef track_add(): return torchrl.Buffer().add('plain') or 1"
CASE = "pytest:test/test_buffer.py::test_kinds[rare]@Buffer.add"
SLOWER = "self.rare = 1", "self.rare = time.sleep(0.005)"


@pytest.fixture
def compare(project, checkout, with_pytest):
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic=SUITE)
    checkout.commit({"torchrl/work.py": WORK, "test/test_buffer.py": TESTS})

    def compared(*edits, status, base=WORK):
        if base != WORK:
            checkout.commit({"torchrl/work.py": base})
        for old, new in edits:
            assert old in base
            base = base.replace(old, new)
        write(checkout.path, {"torchrl/work.py": base})
        checkout.commit({})
        before = checkout.snapshot()
        project.asv("continuous", "HEAD", status=status)
        assert checkout.snapshot() == before
        report = project.report()
        return report, {row["name"]: row for row in report["cases"] if row["in_function"]}

    return compared


def test_a_slower_branch_fails_and_other_commands_take_its_name(project, checkout, compare):
    report, tests = compare(SLOWER, status=1)
    assert list(tests) == [CASE] and report["unexecuted"] == report["untested"] == []
    row = tests[CASE]
    assert (row["verdict"], row["in_function"]["calls"]) == ("slower", [3, 3])
    assert row["head"] >= 0.005
    assert "Buffer.add" in project.run("torchrl-asv", "explain", "HEAD~", "HEAD", "-b", CASE)
    project.asv("find", "HEAD~..HEAD", CASE)
    assert project.report()["culprits"][0]["commits"] == [checkout.git("rev-parse", "HEAD")]
    assert "no function named" in project.refused("continuous", "HEAD", "-b", f"{CASE}x")


def test_work_that_moves_to_the_caller_is_no_change(compare):
    nap = "time.sleep(0.01)"
    base = WORK.replace("self.kept = 1", nap)
    moved = (nap, "self.kept = 1"), ("self.rare = 1", f"self.rare = {nap}")
    _, tests = compare(*moved, status=0, base=base)
    assert set(tests) <= {CASE}  # it may scatter, and is then dropped


def test_what_stays_unexecuted_has_its_reason(compare):
    report, tests = compare(*((f"return {n}", f"return -{n}") for n in (1, 2, 3, 4)), status=0)
    reasons = {each["function"].rpartition(":")[2]: each["reason"] for each in report["untested"]}
    assert not tests and reasons == {
        "send": "its tests need a network",
        "configure": "its tests need hydra-core",
        "wait": "its tests patch it or the clock",
        "unused": "no test that was tried executes it",
    }
    assert report["without_test"] == ["torchrl/work.py::unused"] and report["tests"] == []
