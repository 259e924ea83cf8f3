"""Made-up results for the stand-in's commits, in the stored format."""

from torchrl_asv.history import sync
from torchrl_asv.history.cells import Cell, Reference
from torchrl_asv.history.record import BenchmarkList, MachineFile, Record, Row
from torchrl_asv.history.store import Store

FAMILY = "area.Work.time_call"
BENCHMARK = {
    "name": FAMILY,
    "code": "def time_call(): pass",
    "params": [["'list'", "'tensor'"]],
    "param_names": ["storage"],
    "type": "time",
    "unit": "seconds",
    "version": "1",
}
REFERENCE = Reference("0" * 40, "0.7.0", 1.0)
LIST, TENSOR = f"{FAMILY}('list')", f"{FAMILY}('tensor')"


def cell(value):
    """None fails, and NaN skips."""
    if value is None or value != value:
        return Cell(result=value, reason="API absent: Thing" if value else "it raised")
    value = float(value)
    bounds = {"stats_ci_99_a": value / 1.03, "stats_ci_99_b": value * 1.03}
    return Cell(result=value, reference=REFERENCE, raw=value, pairs=2, **bounds)


def record(commit, values, machine="box", torch="2.13.0", benchmark=BENCHMARK, **about):
    """`values` are those of the benchmark's cases in their order, or by cases of a suite."""
    header = {
        "commit_hash": commit,
        "env_name": f"env-{torch}",
        "date": 0,
        "params": {"machine": machine, "python": "3.11", "torch": torch},
        "python": "3.11",
        "requirements": {"torch": torch},
        "env_vars": {},
    }
    about = {"tensordict": "0.7.0", **about}
    if isinstance(values, dict):
        rows = {}
        for case, value in values.items():
            facts = {key: case.benchmark[key] for key in ("params", "version")}
            found = cell(value) if case.timed else Cell(result=value)
            found.recipe = case.recipe
            rows.setdefault(case.family, Row(facts, {})).cells[case.combination] = found
        return Record(header, about, rows)
    cells = {
        (key,): cell(value) for key, value in zip(benchmark["params"][0], values, strict=False)
    }
    facts = {key: benchmark[key] for key in ("params", "version")}
    return Record(header, about, {benchmark["name"]: Row(facts, cells)})


def save(folder, *records, benchmark=BENCHMARK, others=()):
    store = Store(folder / ".asv/results")
    with store.writing():
        rows = {each["name"]: Row(each) for each in others or [benchmark]}
        store.write(store.root / "benchmarks.json", BenchmarkList(rows=rows))
        for each in records:
            host = MachineFile({"machine": each.machine})
            store.write(store.root / each.machine / "machine.json", host)
            store.add(each)
        store.commit("Measure")
    return store


def contents(store):
    return {
        (each.machine, each.commit, name): row.cells[key].result
        for _, each in store.records()
        for name, row, key in each.cases()
    }


def pulled(folder, remote):
    """What a new machine gets."""
    store = Store(folder / "new/results")
    sync.pull(store, remote)
    return contents(store)
