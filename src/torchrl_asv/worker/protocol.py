"""Every message between the driver and the benchmark environment. Both sides import this file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, Generic, Literal, TypeVar

Reply = TypeVar("Reply")


class Measure(StrEnum):
    """Each has its row in stats/measures.py."""

    SETUP = "setup"
    IMPORT = "import"
    CPU = "cpu"
    DRIVER_CPU = "driver_cpu"
    MEMORY = "memory"
    P95 = "p95"
    PAGE_FAULTS = "page_faults"
    GARBAGE = "garbage"
    THREADS = "threads"
    GRAPH_BREAKS = "graph_breaks"
    RECOMPILES = "recompiles"
    FULL_HEAP = "full_heap"
    AGED = "aged"
    LARGE = "large"
    TEARDOWN = "teardown"
    HANDLES = "handles"
    KEPT = "kept"


# How a process may differ from one that times a loop.
Condition = Literal[
    "full heap",
    "users' threads",
    "no compiler",
    "seeded",
    "leftovers counted",
    "leftovers followed",
]
# The counts that show that a measure may have changed, or why it has.
Sign = Literal[
    "imports",
    "late imports",
    "collections",
    "setup collections",
    "thread setters",
    "growth",
    "kept",
    "graph breaks",
    "recompiles",
    "handles",
    "survivors",
    "holders",
    "work",
]
WORK: Sign = "work"


class Work(StrEnum):
    """What one run of a test does in its function."""

    CALLS = "calls"
    PYTHON = "python calls"
    TENSORS = "tensor operations"


# What a profile is of: the calls' time, that of `setup` and the first call, or the peak of memory.
Profiled = Literal["calls", "setup", "bytes"]
# The value of one of asv's `-a` attributes.
Attribute = float | str | Sequence[float]


# What a case is. A server imports its `module` before it forks the case.


@dataclass(frozen=True)
class SuiteSpec:
    module: str
    name: str


@dataclass(frozen=True)
class TestSpec:
    module: ClassVar[str] = "pytest"
    # A copy of the commit's tree, and pytest's name for the test in it.
    root: str
    node: str
    commit: str


@dataclass(frozen=True)
class InFunctionSpec(TestSpec):
    # `PATH::QUALNAME`, of which the test's time counts.
    function: str
    # Whether it is kept from the network and from other programs.
    secluded: bool


@dataclass(frozen=True)
class ScriptSpec:
    module: ClassVar[str] = ""
    # A copy of the commit's tree, and the files of the checkout that go with it, by their place.
    tree: str
    added: dict[str, str]
    commit: str
    # The path, within the tree or absolute, and the arguments.
    words: Sequence[str]
    checksum: str
    # The regular expression of its own figure, if it has one.
    figure: str
    # How long after its last line any of its threads and processes may live.
    grace_seconds: float
    # Base's own copy, which base runs where it cannot run this one.
    on_base: "ScriptSpec | None" = None


Spec = SuiteSpec | TestSpec | InFunctionSpec | ScriptSpec


# Replies


@dataclass(frozen=True)
class Skipped:
    """In place of any reply."""

    reason: str


@dataclass(frozen=True)
class Failed:
    """In place of any reply."""

    reason: str


@dataclass(frozen=True)
class Born:
    pid: int


@dataclass(frozen=True)
class Died:
    """In place of any reply of a server. Its zygote sends it."""

    status: int


@dataclass(frozen=True)
class Timing:
    """A timed benchmark's attributes. The first four are asv's."""

    number: int
    repeat: int | Sequence[float]
    sample_time: float
    warmup_time: float
    # Calls differ within a period of this many, so a sample holds whole periods.
    cycle: int
    # Whether a call may be stopped midway: it is timed by the wall clock, and nothing, such as a
    # GPU, goes on meanwhile.
    suspendable: bool


@dataclass(frozen=True)
class PerCall:
    """How many of what one call handles: 1000 frames."""

    amount: float
    what: str


@dataclass(frozen=True)
class Size:
    """That of a case's input: 40 frames."""

    amount: int
    what: str


@dataclass(frozen=True)
class Digest:
    """A tensor or a number, as sums over stretches of it, and the sums of their magnitudes."""

    shape: Sequence[int]
    sums: Sequence[float]
    sizes: Sequence[float]
    # The share of a magnitude that rounding may explain.
    tolerance: float


@dataclass(frozen=True)
class Ready:
    # The `__init__.py` of each measured package.
    origins: dict[str, str | None]
    # Whether `setup` has started threads or processes.
    concurrent: bool
    # None for a case that gives one value and is not timed.
    timing: Timing | None = None
    per_call: PerCall | None = None


@dataclass(frozen=True)
class Amount:
    value: float
    # That which a script printed beside its figure, if any.
    unit: str = ""


@dataclass(frozen=True)
class Slice:
    # Of all its calls. `waited` is the part in which other programs had the core.
    seconds: float
    waited: float = 0


@dataclass
class Costs:
    """What one process paid, beside its loop's time."""

    values: dict[Measure, float] = field(default_factory=dict)
    # Each sign's counts, by the function, container or reason that they are of.
    signs: dict[Sign, dict[str, float]] = field(default_factory=dict)
    # How many calls it has timed, and what the first took by the wall clock.
    calls: int = 0
    first_call: float = 0
    size: Size | None = None

    def add(self, more: "Costs") -> None:
        self.values |= more.values
        self.signs |= more.signs


@dataclass
class Counted:
    """One function in a profile. Its figures are for one call of the case."""

    function: str
    file: str
    line: int
    calls: float = 0
    # With what it calls outside TorchRL and tensordict.
    seconds: float = 0
    # It differs when the function's code does.
    code: str = ""
    # The keys of the functions that it calls, and the name of the one that takes longest.
    callees: list[str] = field(default_factory=list)
    callee: str | None = None


@dataclass(frozen=True)
class Summary:
    """What cProfile shows of the main thread, for one of the case's `calls`."""

    functions: dict[str, Counted]
    calls: int
    python_calls: float
    seconds: float
    # Tensor operations by name, where they were counted.
    operations: dict[str, int] | None = None


@dataclass(frozen=True)
class Traced:
    # The whole percentage of a call's time that is spent in each function and below it.
    shares: dict[str, int] = field(default_factory=dict)
    modules: list[str] = field(default_factory=list)
    size: Size | None = None


@dataclass(frozen=True)
class Wait:
    """An operation that would make the host wait for a device."""

    # The innermost changed statement around it, or 0.
    probe: int
    operation: str
    times: int


@dataclass
class Stay:
    """A test's outermost calls of one changed function."""

    seconds: float = 0
    calls: int = 0
    # The wanted statements that they execute, and in how many of the calls they execute any.
    probes: list[int] = field(default_factory=list)
    hits: int = 0


@dataclass(frozen=True)
class Lack:
    # It completes "its tests".
    what: str
    # The one that is not installed, if that is all.
    module: str = ""


@dataclass
class Audition:
    """One test, tried."""

    node: str
    seconds: float = 0
    stays: dict[str, Stay] = field(default_factory=dict)
    lack: Lack | None = None


# Requests


class Message(Generic[Reply]):
    """A request, with the type of its reply."""


@dataclass(frozen=True)
class Preload(Message[None]):
    """The first to a zygote, which answers none."""

    packages: Sequence[str]


@dataclass(frozen=True)
class ForkServer(Message[Born]):
    """A channel and an output follow it. The new server answers on that channel."""

    variables: dict[str, str]


@dataclass(frozen=True)
class Import(Message[None]):
    """The first to a server; or to a case, where it cannot be forked."""

    modules: Sequence[str]
    folder: str


@dataclass(frozen=True)
class ForkCase(Message[Born]):
    """A channel and an output follow it."""


@dataclass(frozen=True)
class EndCase(Message[int | None]):
    """The reply is the case's exit code."""


@dataclass(frozen=True)
class Prove(Message[None]):
    code: str


@dataclass(frozen=True)
class Collect(Message[dict[str, dict[str, str]]]):
    """The reply has each test's parameters, by its name."""

    root: str
    selectors: Sequence[str]


@dataclass(frozen=True)
class TryTests(Message[list[Audition]]):
    """To a process of a probed Build, which is to work in the `folder`."""

    root: str
    folder: str
    # The test functions of one file, the likeliest first.
    file: str
    tests: Sequence[str]
    # Their parameters go first that are `known` by their whole name, or hold one of the `words`.
    known: Sequence[str]
    words: Sequence[str]
    # The changed functions, and the probes to count in them. It ends when the `awaited` are met.
    functions: Sequence[str]
    wanted: Sequence[int]
    awaited: Sequence[int]
    # For all tests, and for one.
    seconds: float
    patience: float


@dataclass(frozen=True)
class Open(Message[None]):
    spec: Spec
    folder: str
    attributes: dict[str, Attribute]
    cpus: Sequence[int]
    # The variables of a user's own Python, which lack those that make timing quiet.
    plain_environ: dict[str, str]
    multiprocess: bool
    compiles: bool
    # Whether the workers that `setup` spawns may be forked instead.
    may_fork: bool
    conditions: Sequence[Condition] = ()
    profiled: Profiled | None = None
    # The process whose py-spy may read this one, if it is profiled.
    driver: int = 0
    # The folder in which to record the functions that run, if it is traced.
    records: str = ""
    # The file in which probes count, if its Build has them.
    probes: str = ""
    # Its input is so many times the usual, and it may then take so many more bytes.
    scale: int = 1
    most_bytes: int = 0


@dataclass(frozen=True)
class MakeCache(Message[None]):
    """Run asv's `setup_cache`."""


@dataclass(frozen=True)
class SetUp(Message[Ready]):
    pass


@dataclass(frozen=True)
class Time(Message[Slice]):
    calls: int


@dataclass(frozen=True)
class Value(Message[Amount]):
    pass


@dataclass(frozen=True)
class HoldClocks(Message[None]):
    """From here on, Python's clocks leave out the nanoseconds that the driver writes there."""

    file: str


@dataclass(frozen=True)
class Read(Message[Costs]):
    pass


@dataclass(frozen=True)
class Look(Message[Costs]):
    """What further calls allocate and leave behind."""

    calls: int


@dataclass(frozen=True)
class CheckRepeatable(Message[None]):
    """It fails if the first call uses up what `setup` made. No call may be timed after it."""


@dataclass(frozen=True)
class Count(Message[None]):
    """Calls under cProfile."""

    calls: int


@dataclass(frozen=True)
class Summarize(Message[Summary]):
    # Where its pstats go, if anywhere.
    file: str = ""
    with_operations: bool = False


@dataclass(frozen=True)
class Sample(Message[None]):
    """Calls for py-spy."""

    calls: int


@dataclass(frozen=True)
class Trace(Message[Traced]):
    """Calls in which the functions that run are recorded, if the case has a folder for that."""

    calls: int


@dataclass(frozen=True)
class CountWork(Message[dict[str, int]]):
    """What so many calls do outside the changed statements: calls by function, in the main thread.

    One more call adds the tensor operations, with their shapes.
    """

    calls: int


@dataclass(frozen=True)
class FindWaits(Message[list[Wait] | None]):
    """Those of one call, if it can be watched."""


@dataclass(frozen=True)
class Results(Message[dict[str, Digest]]):
    """What one call returns or writes, with fresh seeds."""


@dataclass(frozen=True)
class Close(Message[Costs]):
    """The reply has what its end cost."""
