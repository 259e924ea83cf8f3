"""A comparison asks whether anything is slower. A case stops once that is answered for it."""

from ..engine.policies import UntilDecided
from ..engine.sampler import Measurement

# A case that is not slower gets pairs up to this many, if it looks faster.
PAIRS_FOR_GAIN = 8


class UntilAnswered(UntilDecided):
    def is_answered(self, measurement: Measurement) -> bool:
        return measurement.judgement.not_slower

    def pairs_wanted(self, measurement: Measurement) -> int:
        wanted, judgement = super().pairs_wanted(measurement), measurement.judgement
        if not judgement.not_slower:
            return wanted
        left = PAIRS_FOR_GAIN - len(measurement.pairs) if judgement.large else 0
        return min(wanted, max(0, left))
