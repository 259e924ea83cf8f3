"""Made-up results for the stand-in's commits, in the stored format."""

from torchrl_asv.history.record import Record, Row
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
LIST, TENSOR = f"{FAMILY}('list')", f"{FAMILY}('tensor')"


def cell(value):
    """None fails, and NaN skips."""
    if value is None or value != value:
        return {"result": value, "note": {"reason": "API absent: Thing" if value else "it raised"}}
    note = {"reference": ["0" * 40, "0.7.0", 1], "raw": value, "pairs": 2}
    return {
        "result": value,
        "stats_ci_99_a": value / 1.03,
        "stats_ci_99_b": value * 1.03,
        "note": note,
    }


def record(commit, values, machine="box", torch="2.13.0", benchmark=BENCHMARK, **about):
    header = {
        "commit_hash": commit,
        "env_name": f"env-{torch}",
        "date": 0,
        "params": {"machine": machine, "python": "3.11", "torch": torch},
        "python": "3.11",
        "requirements": {"torch": torch},
        "env_vars": {},
    }
    cells = {
        (key,): cell(value) for key, value in zip(benchmark["params"][0], values, strict=False)
    }
    facts = {key: benchmark[key] for key in ("params", "version")}
    return Record(header, {"tensordict": "0.7.0", **about}, {benchmark["name"]: Row(facts, cells)})


def save(folder, *records, benchmark=BENCHMARK):
    store = Store(folder / ".asv/results")
    with store.locked():
        store.write(store.root / "benchmarks.json", {benchmark["name"]: benchmark, "version": 2})
        for each in records:
            host = {"machine": each.machine, "version": 1}
            store.write(store.root / each.machine / "machine.json", host)
            store.add(each)
        store.commit("Measure")
    return store


def contents(store):
    return {
        (each.machine, each.commit, name): row.cells[key].get("result")
        for _, each in store.records()
        for name, row, key in each.cases()
    }
