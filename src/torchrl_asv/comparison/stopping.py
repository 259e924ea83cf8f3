"""A comparison asks whether anything is slower. A case stops once that is answered for it."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..engine.policies import UntilDecided
from ..engine.sampler import Measurement
from ..stats import rule
from ..stats.rule import CHANGES, Verdict
from ..suite.cases import Case
from . import suspicions

# A case that is not slower gets pairs up to this many: as a rule, and if it looks faster.
PAIRS_IF_NOT_SLOWER, PAIRS_FOR_GAIN = 4, 8
# A sibling's ratio must lie so many of its stand-ins' standard errors under the margin.
SIBLING_ERRORS = 5


@dataclass
class UntilAnswered(UntilDecided):
    # For each of many cases on one path through an edit: the few that are measured in full.
    stand_ins: Mapping[Case, Sequence[Case]] = field(default_factory=dict)
    _measured: dict[Case, Measurement] = field(default_factory=dict)

    def update(self, measurement: Measurement) -> None:
        self._measured[measurement.case] = measurement
        super().update(measurement)

    def is_answered(self, measurement: Measurement) -> bool:
        return measurement.judgement.not_slower or bool(self.stood_for_by(measurement))

    def pairs_wanted(self, measurement: Measurement) -> int:
        wanted, count = super().pairs_wanted(measurement), len(measurement.pairs)
        judgement = measurement.judgement
        if measurement.case in self.stand_ins and (not count or self.stood_for_by(measurement)):
            return int(not count)
        if judgement.not_slower:
            enough = PAIRS_FOR_GAIN if judgement.large else PAIRS_IF_NOT_SLOWER
            return min(wanted, max(0, enough - count))
        return wanted

    def stood_for_by(self, measurement: Measurement) -> Sequence[Case]:
        """Its stand-ins, if neither they nor its own few pairs give any sign of a change."""
        cases, judgement = self.stand_ins.get(measurement.case, ()), measurement.judgement
        if not (cases and judgement.ratio and judgement.high) or judgement.large:
            return ()
        others = [self._measured[case] for case in cases if case in self._measured]
        logs = [[math.log(p.head / p.base) for p in o.pairs] for o in others if o.judgement.ratio]
        variances = [statistics.variance(each) for each in logs if len(each) > 1]
        if not variances or any(map(_shows_a_sign, others)):
            return ()
        error = math.sqrt(statistics.fmean(variances) / len(measurement.pairs))
        high = max(judgement.high, judgement.ratio * math.exp(SIBLING_ERRORS * error))
        # One pair cannot tell a worse measure from a stall.
        costlier = len(measurement.pairs) < rule.PAIRS_FOR_SAME and any(
            suspicions.suspicions(measurement, self.judge.rule)
        )
        quiet = judgement.verdict == Verdict.UNDECIDED and high <= self.judge.rule.margin
        return cases if quiet and not costlier else ()


def _shows_a_sign(measurement: Measurement) -> bool:
    judgement = measurement.judgement
    return judgement.verdict in CHANGES or judgement.suspicious or bool(measurement.problems)
