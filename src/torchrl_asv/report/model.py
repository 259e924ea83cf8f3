"""Reports as types. The JSON, its validation and every rendering come from these."""

from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from ..bisection.bisect import Kind
from ..bisection.blame import Package
from ..bisection.evidence import Fault
from ..stats.causes import Suspect
from ..stats.findings import State
from ..stats.measures import Measure
from ..stats.rule import Judgement, Verdict
from ..stats.samples import Pair
from ..support.errors import NO_ANSWER
from .statements import ChangedStatement, Lines

Count = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(ge=0)]
Ratio = Annotated[float, Meta(gt=0)]
# It ends up as a word of a command, so it must not pass for an option.
Name = Annotated[str, Meta(pattern=r"^\w")]
Hash = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}\Z")]


class Side(Struct):
    commit: Hash
    label: str
    revision: str
    tensordict: str | None
    borrows_tensordict: bool = False


class Why(Struct):
    python_calls: tuple[float, float]
    tensor_operations: tuple[int, int] | None
    functions: Annotated[list[Suspect], Meta(max_length=10)]
    main_process_only: bool
    # The name of its differential flame graph in the folder of profiles, or why there is none.
    page: Annotated[str, Meta(pattern=r"^[\w.-]*\Z")] = ""
    lack: str = ""


class Change(Struct, kw_only=True):
    verdict: Verdict
    ratio: Ratio | None = None
    low: Ratio | None = None
    high: Ratio | None = None
    higher_is_better: bool = False
    # It is undecided, and a slowdown is ruled out.
    not_slower: bool = False
    reason: str = ""
    unit: str = ""
    base: float | None = None
    head: float | None = None
    pairs: Count = 0
    why: Why | None = None

    def __post_init__(self) -> None:
        if (self.low is None) != (self.high is None):
            raise ValueError("an interval has one end")

    @property
    def judgement(self) -> Judgement:
        return Judgement(self.verdict, self.ratio, self.low, self.high, self.higher_is_better)


class MeasureResult(Change, kw_only=True):
    finding: State | None = None
    accepted: bool = False
    # The case's own time has moved, and that explains this measure.
    follows_time: bool = False
    # The case's own pairs show it worse, and it had no fresh ones.
    suspected: bool = False
    # Its finding is open, and no other case has shown this measure to be worse.
    may_be_worse: bool = False
    # What its witnesses saw.
    causes: list[str] = []

    @property
    def worse(self) -> bool:
        return self.verdict == Verdict.SLOWER and not self.follows_time

    @property
    def better(self) -> bool:
        return self.finding == State.BETTER

    @property
    def fails(self) -> bool:
        """Whether it is worse, and no trailer accepts that."""
        return self.worse and not self.accepted


class Rate(Struct):
    """From a benchmark's `per_call`."""

    unit: str
    base: float | None
    head: float


class Sizes(Struct):
    """Of a case's input: the usual one, and that of the measure `large`."""

    usual: Count
    large: Count
    what: str


class InFunction(Struct):
    """What a test does in its function, on base and on head."""

    function: str
    calls: tuple[float, float]
    # Of all those calls together.
    python_calls: tuple[float, float] | None
    tensor_operations: tuple[float, float] | None
    # What a call must gain to fail the check, in seconds; and whether it is known not to.
    allowed: float
    is_within: bool


class Untested(Struct):
    """A function with unexecuted statements, and why no test has timed them."""

    function: str
    reason: str
    # What its tests need, as pip names it.
    package: str | None = None
    has_no_test: bool = False


class CaseResult(Change, kw_only=True):
    name: Name
    # What the exit status rests on. None counts as open.
    finding: State | None = None
    upstream_ids: list[str] = []
    seconds: Seconds = 0
    # It failed at some tries and not at others.
    flaky: bool = False
    machine_fault: bool = False
    # The changed functions that brought it in, and those of them that it was seen to run.
    because: list[str] = []
    runs: list[str] = []
    # A core case that the change does not reach. It was not measured.
    unaffected: bool = False
    # A slowdown that a trailer covers, and what the trailer for this case says.
    accepted: bool = False
    acceptance: str = ""
    # Its ratio in the run before, if that had the same base.
    previous: Ratio | None = None
    samples: list[Pair] | UnsetType = UNSET
    measures: dict[Measure, MeasureResult] = {}
    # The changed functions that it runs in `setup` alone.
    sets_up: list[str] = []
    # Why its trace shows that it needs no timing.
    cleared: str | None = None
    # The cases that execute the same changed statements, and were measured in its place.
    stood_for_by: list[Name] = []
    rate: Rate | None = None
    size: Sizes | None = None
    in_function: InFunction | None = None
    # Whether its calls give the same on both sides; and what differs, or why that is not known.
    results: Literal["same", "differ"] | None = None
    results_reason: str = "it was not timed"
    # Of a `new` case or a variant: its values by name.
    parameters: dict[str, str] = {}
    # Of an area's case: its change with one tensordict on both sides, or why that is not known.
    torchrl: Change | None = None
    # A script of which each side ran its own copy, so that their work may differ.
    own_copies: bool = False

    @property
    def unknown(self) -> bool:
        """Whether it may be slower for all that is known."""
        return self.finding in (None, State.OPEN, State.CLOSE_CALL)

    @property
    def costlier(self) -> bool:
        return any(each.fails for each in self.measures.values())


class Area(Struct):
    area: str
    # The cases that stand for it, and how many of them its figures rest on.
    names: list[Name]
    cases: Count
    # The geometric mean of their ratios. Above 1 is slower.
    ratio: Ratio | None
    low: Ratio | None
    high: Ratio | None
    # The same with one tensordict on both sides.
    torchrl_ratio: Ratio | None
    torchrl_low: Ratio | None
    torchrl_high: Ratio | None


class LeftOut(Struct):
    """An affected case that was not measured."""

    name: Name
    compiles: bool


class Shard(Struct):
    number: Annotated[int, Meta(ge=1)]
    # For each shard, its cases' upstream ids by their names.
    plan: list[dict[Name, list[str]]]
    # Its other cases, of which it knows by a valid footprint that they need not run.
    spared: list[Name] = []
    # False if it ended before the change had chosen among its cases.
    has_chosen: bool = True


class MergedShard(Struct, kw_only=True):
    number: Count
    cases: Count = 0
    missing: bool
    seconds: Seconds | None = None
    machine: str | None = None


class Report(Struct, kw_only=True):
    format: Literal[1] = 1
    summary: str = ""
    exit_status: int = NO_ANSWER


class ErrorReport(Report, kw_only=True):
    error: str
    # Scripts look for these lists.
    cases: tuple[()] = ()
    culprits: tuple[()] | UnsetType = UNSET

    def __post_init__(self) -> None:
        self.summary = f"No answer: {self.error}"
        self.exit_status = NO_ANSWER


class TwoCommits(Report, kw_only=True):
    base: Side
    head: Side
    notes: list[str]


class IdenticalReport(TwoCommits, kw_only=True):
    identical: bool = True
    cases: tuple[()] = ()
    changed: tuple[()] = ()
    unreached: tuple[()] = ()
    set_up_only: tuple[()] = ()
    unexecuted: tuple[()] = ()

    def __post_init__(self) -> None:
        self.exit_status = 0
        self.summary = (
            "Nothing to measure: the two commits give identical Builds, so nothing can be slower."
        )


class Measured(TwoCommits, kw_only=True):
    machine: str
    seconds: Seconds
    repository: str
    torch: str
    device: Literal["cpu", "cuda"]
    # What the report's commands must repeat.
    variables: dict[str, str]
    config: str | None = None
    hash_seeds: list[int] = []


class ComparisonReport(Measured, kw_only=True):
    floor: float
    margin: float
    quick: bool
    interrupted: bool
    shard: Shard | UnsetType = UNSET
    shards: list[MergedShard] | UnsetType = UNSET
    # The cases that one shard chose, and that the shard which they fall to did not.
    unmeasured: list[Name] = []
    # Where the change chose the cases: its functions, and those that no measured case ran.
    changed: list[str] | UnsetType = UNSET
    unreached: list[str] | UnsetType = UNSET
    # Those of the unreached that measured cases run in `setup`.
    set_up_only: list[str] = []
    # Head's changed statements, and the ranges of those that were not measured, where known.
    statements: list[ChangedStatement] | None = None
    unexecuted: list[Lines] | None = None
    left_out: list[LeftOut] = []
    untested: list[Untested] = []
    # Further tests that were seen to execute such statements, and the functions that have none.
    tests: list[Name] = []
    without_test: list[str] = []
    # Where the areas' cases were measured for the overview.
    areas: list[Area] = []
    cases: list[CaseResult]

    @property
    def chosen(self) -> list[CaseResult]:
        return [case for case in self.cases if not case.unaffected]


class VersusRow(CaseResult, kw_only=True):
    benchmark: str
    # The case that `base` is of, and its value of the parameter.
    baseline: str
    baseline_value: str


class VersusReport(Report, kw_only=True):
    # With `uncommitted`, the commit under the changes.
    commit: Side
    uncommitted: bool
    over: str
    machine: str
    torch: str
    device: Literal["cpu", "cuda"]
    seconds: Seconds
    interrupted: bool
    notes: list[str]
    hash_seeds: list[int]
    plot: str | None = None
    rows: list[VersusRow]


class LogEntry(Struct):
    commit: Hash
    subject: str
    author: str


class Culprit(Change, kw_only=True):
    commits: list[Hash]
    kind: Kind
    package: Package
    after: Hash
    until: Hash
    tensordict: list[str | None]
    log: list[LogEntry]
    # Where tensordict carries the change and its commits were searched: those that hold it.
    tensordict_commits: list[LogEntry] = []


class SteppedOver(Struct):
    commit: Hash
    fault: Fault
    reason: str


class SearchReport(Measured, kw_only=True):
    case: Name
    upstream_ids: list[str]
    measure: Measure | None = None
    overall: Judgement | None
    measurements: Count
    builds: Count
    stepped_over: list[SteppedOver]
    culprits: list[Culprit]


replace = msgspec.structs.replace
