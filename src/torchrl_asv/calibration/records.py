"""What is saved of a trial. Of a report it takes only a few fields, and none that it must have."""

from msgspec import Struct


class Suspect(Struct):
    function: str
    file: str


class Why(Struct):
    functions: list[Suspect]


class MeasureResult(Struct):
    verdict: str
    follows_time: bool = False


class CaseResult(Struct):
    name: str
    verdict: str
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    why: Why | None = None
    measures: dict[str, MeasureResult] = {}
    results: str | None = None


class Culprit(Struct):
    commits: list[str]


class Statement(Struct):
    measured: bool


class Report(Struct):
    summary: str = ""
    error: str = ""
    cases: list[CaseResult] = []
    # The cases of `torchrl-asv versus`.
    rows: list[CaseResult] = []
    culprits: list[Culprit] = []
    statements: list[Statement] | None = None


class Record(Report, kw_only=True):
    seconds: float
    # Bytes, at the peak.
    memory: int
    status: int
    # It reached its trial's time limit.
    stopped: bool = False
    # As in its trial.
    label: str = ""
    expected: list[str] = []

    def case(self, name: str) -> CaseResult:
        return next((row for row in self.cases if row.name == name), CaseResult(name, "not run"))
