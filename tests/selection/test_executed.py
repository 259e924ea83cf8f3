"""Only cases that execute a changed statement are timed. The stand-in keeps its own clock."""

import json

import pytest
from fakes import write

WORK = """\
import functools, multiprocessing, time
NOW = [0.0]
WAIT = 0
def spend(seconds): NOW[0] += seconds
@functools.cache
def looked_up(): spend(0.001)
def pause(seconds=0): spend(seconds)
def in_worker(): return 1 + WAIT
def add(kind, size=1):
    cached = True
    looked_up() if cached else looked_up.__wrapped__()
    pause()
    for _ in range(size):
        sum(range(4000))
        spend(0.001)
    if kind == "rare":
        spend(0.001)
    elif kind == "never":
        spend(0.002)
        spend(0.003)
def loop():
    time.sleep(0.1)
    for number in range(20):
        if number % 10 == 0:
            spend(0.1)
"""
SUITE = """
import collections, torchrl
About = collections.namedtuple("About", "set")
class Add:
    params = {kinds}
    def about(self, kind): return About("core" if kind == "plain" else "extended")
    def timer(self): return torchrl.NOW[0]
    def time_add(self, kind): torchrl.add(kind)
"""
IN_WORKER = """
import multiprocessing, torchrl
def track_worker():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(torchrl.in_worker)
"""
PLAIN, RARE = (f"basic.Add.time_add({kind!r})" for kind in ("plain", "rare"))
NEVER = {"function": "torchrl/work.py::add", "file": "torchrl/work.py", "first": 19, "last": 20}
NEVER_EDIT = "spend(0.002)\n        spend(0.003)", "spend(0.004)\n        spend(0.005)"
RARE_EDIT = '"rare":\n        spend(0.001)', '"rare":\n        spend(0.002)'


@pytest.fixture
def compare(project, checkout):
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic=SUITE.format(kinds=["plain", *"abcdef", "rare"]))
    checkout.commit({"torchrl/work.py": WORK})

    def compared(*edits, status=0, options=(), **variables):
        text = WORK
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        write(checkout.path, {"torchrl/work.py": text})
        output = project.asv("continuous", "main", "WORKTREE", *options, status=status, **variables)
        report = project.report()
        return output, report, {row["name"]: row for row in report["cases"]}

    return compared


def test_cases_that_skip_the_edit_are_cleared_and_give_no_comfort(project, checkout, compare):
    output, report, rows = compare(NEVER_EDIT)
    assert all(row["cleared"] and not row["pairs"] for row in rows.values())
    assert {row["verdict"] for row in rows.values()} == {"skipped"}
    assert report["unexecuted"] == [NEVER] and "torchrl/work.py:19-20" in output
    assert report["summary"].startswith("No case runs the changed code")
    assert project.json("affected", "main", "WORKTREE")["unexecuted"] == [NEVER]
    checkout.commit({})
    assert project.json("coverage", "--edits", "main~1..main")["unexecuted"] == [NEVER]


def test_the_one_case_that_takes_a_changed_branch_is_found(compare):
    _, report, rows = compare(RARE_EDIT, NEVER_EDIT, status=1)
    assert [name for name, row in rows.items() if row["pairs"]] == [RARE]
    assert rows[RARE]["ratio"] == pytest.approx(1.5) and rows[PLAIN]["cleared"]
    assert report["unexecuted"] == [NEVER] and "1 of 3 changed statements" in report["summary"]


@pytest.mark.parametrize(("edit", "last"), [(NEVER_EDIT, 20), (("spend(0.002)\n        ", ""), 19)])
def test_named_cases_say_what_they_left_unexecuted(compare, edit, last):
    _, report, rows = compare(edit, options=["-b", PLAIN])
    assert rows[PLAIN]["verdict"] == "same" and report["unexecuted"] == [NEVER | {"last": last}]
    assert "Nothing is slower" not in report["summary"]


def test_shards_leave_unexecuted_only_what_none_has_measured(project, compare):
    for number in (1, 2, 3):
        _, report, _ = compare(
            RARE_EDIT, NEVER_EDIT, status=(0, 1), TORCHRL_ASV_SHARD=f"{number}/3"
        )
        write(project.path, {f"shards/{number}.json": json.dumps(report)})
    project.run("torchrl-asv", "merge", "shards", status=1)
    assert project.report()["unexecuted"] == [NEVER]


def test_a_condition_that_decides_otherwise_is_timed(compare):
    _, _, rows = compare(('kind == "never"', 'kind != "rare"'), status=1)
    assert rows[PLAIN]["ratio"] == pytest.approx(6)


def test_the_one_case_whose_data_a_condition_decides_otherwise_is_found(compare):
    compare(NEVER_EDIT)  # without footprints, every case is traced anyway
    _, _, rows = compare(('kind == "never"', 'kind in ("never", "f")'), status=1)
    assert [row["ratio"] for row in rows.values() if row["pairs"]] == [pytest.approx(6)]


BESIDE_THREAD = """
import threading, torchrl
class Loop:
    def setup(self):
        self.ended = threading.Event()
        threading.Thread(target=self.ended.wait).start()
    def teardown(self): self.ended.set()
    def timer(self): return torchrl.NOW[0]
    def time_loop(self): torchrl.loop()
"""


def test_a_condition_that_holds_more_often_beside_a_thread_is_timed(project, compare):
    project.suite(basic=BESIDE_THREAD)
    _, _, rows = compare(("% 10", "% 2"), status=1)
    assert rows["basic.Loop.time_loop"]["ratio"] == pytest.approx(5)


def test_a_costly_condition_clears_no_tracked_value(project, compare):
    project.suite(basic="import torchrl\ndef track_now(): return torchrl.add('') or torchrl.NOW[0]")
    edit = 'kind == "rare"', 'time.sleep(0.005) or spend(0.005) or kind == "rare"'
    assert compare(edit, status=1)[2]["basic.track_now"]["verdict"] == "slower"


def test_a_case_that_was_only_tried_is_timed_if_it_alone_does_other_work(compare):
    _, _, rows = compare(("cached = True", 'cached = kind != "f"'), NEVER_EDIT, status=1)
    assert rows["basic.Add.time_add('f')"]["ratio"] == pytest.approx(2)


def test_a_case_that_executes_the_edit_on_import_stands_for_none_that_calls_it(checkout, compare):
    checkout.commit({"torchrl/__init__.py": "import tensordict\nfrom .work import *\nadd('rare')"})
    assert compare(RARE_EDIT, status=1)[2][RARE]["ratio"] == pytest.approx(1.5)


def test_no_case_stands_for_an_erratic_one_that_breaks(project, compare):
    suite = SUITE.format(kinds=[*"abcd"]).replace('"About", "set"', '"About", "set erratic"')
    project.suite(basic=suite.replace('if kind == "plain" else "extended"', ', kind == "d"'))
    _, report, _ = compare(("cached = True", 'cached = 1 / (kind != "d")'), status=1)
    assert report["summary"].startswith("Broken")


@pytest.mark.parametrize(
    "edit",
    [
        ("cached = True", "cached = False"),
        ("seconds=0", "seconds=0.001"),
        ("size=1", "size=2"),
        ("@functools.cache\n", ""),
    ],
    ids=["cache off", "default", "default of the caller", "decorator"],
)
def test_a_cheap_statement_with_a_far_effect_is_found(compare, edit):
    assert compare(edit, status=1)[2][PLAIN]["ratio"] == pytest.approx(2)


def test_a_constant_that_a_worker_reads_is_found(project, compare):
    project.suite(worker=IN_WORKER)
    assert compare(("WAIT = 0", "WAIT = 1"), status=1)[2]["worker.track_worker"]["ratio"] == 2


def test_a_constant_that_only_a_rare_branch_reads_is_found(project, checkout):
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic=SUITE.format(kinds=["plain", *"abcdef", "rare"]))
    text = WORK.replace(RARE_EDIT[0], '"rare":\n        spend(WAIT)')
    checkout.commit({"torchrl/work.py": text})
    checkout.commit({"torchrl/work.py": text.replace("WAIT = 0", "WAIT = 0.001")})
    project.asv("continuous", "HEAD", status=1)
    (row,) = (row for row in project.report()["cases"] if row["verdict"] == "slower")
    assert (row["name"], row["because"]) == (RARE, ["torchrl/work.py::<module>"])


WORKERS = """
import collections, threading, time, torchrl
About = collections.namedtuple("About", "set multiprocess")
class Serve:
    params = ["a", "b", "c", "d", "e", "f", "often"]
    def about(self, kind): return About("extended", True)
    def timer(self): return torchrl.NOW[0]
    def setup(self, kind):
        self.stop = threading.Event()
        threading.Thread(target=self.stop.wait).start()
        torchrl.serve(True)
        time.sleep(0.1)
    def time_serve(self, kind): torchrl.serve(kind == "often")
    def teardown(self, kind): self.stop.set()
"""


def test_a_dearer_statement_that_the_first_cases_seldom_run_is_sought_in_others(project, checkout):
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(basic=WORKERS)
    text = f"{WORK}def serve(steps):\n    spend(0.001)\n    if steps:\n        spend(0)\n"
    checkout.commit({"torchrl/work.py": text})
    checkout.commit({"torchrl/work.py": text.replace("spend(0)", "spend(time.sleep(0.002) or 1)")})
    project.asv("continuous", "HEAD", status=1)
    slower = [row["name"] for row in project.report()["cases"] if row["verdict"] == "slower"]
    assert slower == ["basic.Serve.time_serve('often')"]


def test_three_siblings_stand_for_the_others_but_not_for_one_whose_data_costs_more(
    project, compare
):
    kinds = [f"kind{number}" for number in range(12)]
    project.suite(basic=SUITE.format(kinds=kinds).replace('kind == "plain"', "True"))
    _, _, rows = compare(("cached = True", "cached = 1"))
    assert sum(bool(row["stood_for_by"]) for row in rows.values()) > 0
    _, _, rows = compare(("cached = True", 'cached = kind != "kind7"'), status=1)
    assert rows["basic.Add.time_add('kind7')"]["ratio"] == pytest.approx(2)


SCALE = """
def scale(x):
    import torch
    if torch.compiler.is_compiling():
        return x * 2
    return x + x
"""
COMPILED = """
import collections, torch, torchrl
About = collections.namedtuple("About", "set compiles")
class Scale:
    params = ["eager", "compiled"]
    def about(self, how): return About("core" if how == "eager" else how, how == "compiled")
    def timer(self): return torchrl.NOW[0]
    def setup(self, how):
        self.scale = torchrl.scale if how == "eager" else torch.compile(torchrl.scale)
    def time_scale(self, how): self.scale(torch.ones(2)), torchrl.spend(0.001)
"""


def test_a_compiled_case_is_traced_for_its_graph_breaks(project, checkout, real_state, compare):
    (project.path / ".asv/env").unlink()
    (project.path / ".asv/env").symlink_to(real_state["env"])  # dynamo needs more than torch
    project.suite(basic=COMPILED)
    checkout.commit({"torchrl/work.py": WORK + SCALE})
    branching = SCALE.replace("x * 2", "x * 2 if x.sum() > 0 else x")  # where no trace comes
    _, _, rows = compare(("def spend", f"{branching}def spend"), status=1)
    row = rows["basic.Scale.time_scale('compiled')"]
    breaks = row["measures"]["graph_breaks"]
    assert (row["pairs"], breaks["verdict"], breaks["base"]) == (0, "slower", 0)


def test_a_new_wait_for_a_device_is_a_note_and_an_old_one_is_none(project, checkout, compare):
    suite = SUITE.format(kinds=["plain"]).replace("add(kind)", "add(torchrl.read(torch.ones(2)))")
    project.suite(basic=f"import torch{suite}")
    read = "def read(x):\n    for _ in range(2):\n        x[0].item()\n    pass\n"
    checkout.commit({"torchrl/work.py": read + WORK})
    read = read.replace("x[0]", "x[1]").replace("pass", "if x.any(): x.cpu()")
    _, report, _ = compare(
        ("import functools", f"{read}import functools"), status=2, options=["--quick"]
    )
    assert [note for note in report["notes"] if "GPU" in note] == [
        "torchrl/work.py:4 would make the host wait if its tensors were on a GPU."
        " New there: .cpu(), bool(tensor)."
    ]
