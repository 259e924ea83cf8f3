"""What a search reports of a step: its package, its commits and the functions that changed."""

import dataclasses

from msgspec.structs import asdict

from ..bisection.bisect import Step
from ..bisection.blame import Blame, Package, share_out
from ..comparison import explaining, rows
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import NotMeasuredError
from ..engine.sampler import Measurement
from ..report.model import Culprit, LogEntry, replace
from ..stats.rule import Judgement, Verdict
from ..support.console import say
from ..support.errors import Error, MachineError
from . import tensordict
from .candidates import Candidates
from .evidence import PairedEvidence

LISTED_COMMITS = 10


@dataclasses.dataclass
class Culprits:
    candidates: Candidates
    evidence: PairedEvidence
    executor: ProcessExecutor
    notes: list[str] = dataclasses.field(default_factory=list)

    def of(self, step: Step) -> list[Culprit]:
        """One culprit, or one for each package where tensordict changes with the step too."""
        old, new = map(self.candidates.built, step.span)
        if old and new and old.tensordict != new.tensordict:
            return [self._culprit(blame) for blame in share_out(self.evidence, step)]
        return [self._culprit(Blame(step, Package.TORCHRL, *step.span))]

    def _culprit(self, blame: Blame) -> Culprit:
        evidence, commits = self.evidence, self.candidates.commits
        low, high = blame.step.span
        blamed = [] if blame.package == Package.TENSORDICT else commits[low + 1 : high + 1]
        sides = [self.candidates.built(point) for point in (blame.base, blame.head)]
        why = None
        if problem := evidence.problem(high):
            measurement = Measurement(evidence.task, judgement=Judgement(Verdict.BROKEN))
        else:
            measurement = evidence.measurement(blame.base, blame.head)
            judgement = evidence.decide(blame.base, blame.head)
            measurement = dataclasses.replace(measurement, judgement=judgement)
            say("Profiling both sides of the step")
            try:
                builds = list(filter(None, sides))
                servers = self.executor.servers(builds, [evidence.task], 0)
                why = explaining.why(servers, builds, measurement, evidence.wanted)
            except NotMeasuredError as error:
                say(f"No profile: {error}")
        change = replace(rows.change(measurement), why=why)
        change.reason = f"{problem.fault}: {problem.reason}" if problem else ""
        return Culprit(
            commits=[commit.hash for commit in blamed],
            kind=blame.step.kind,
            package=blame.package,
            after=commits[low].hash,
            until=commits[high].hash,
            tensordict=[str(build.tensordict) if build else None for build in sides],
            log=[LogEntry(commit.hash, **commit.about) for commit in blamed[:LISTED_COMMITS]],
            tensordict_commits=self._in_tensordict(blame),
            **asdict(change),
        )

    def _in_tensordict(self, blame: Blame) -> list[LogEntry]:
        old = self.candidates.built(blame.base)
        new = self.candidates.built(blame.head)
        if blame.package != Package.TENSORDICT or not (old and new):
            return []
        context = self.executor.context
        if not (clone := context.project.tensordict_repository):
            self.notes.append(
                "To find tensordict's commit, set TORCHRL_ASV_TENSORDICT_REPO to a clone."
            )
            return []
        try:
            found = tensordict.search(clone, context.environment.builder, (old, new), self.evidence)
        except MachineError:
            raise
        except Error as error:
            self.notes.append(f"tensordict's commits could not be searched: {error}")
            return []
        if not found:
            self.notes.append("No commit of tensordict's clone shows that change.")
        return [LogEntry(commit.hash, **commit.about) for commit in found]
