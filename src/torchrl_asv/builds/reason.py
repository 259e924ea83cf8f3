"""Why a Build has its tensordict."""

import msgspec


class Reason(msgspec.Struct, frozen=True, omit_defaults=True):
    text: str
    # The nightly is from long before or after the commit.
    far: bool = False
    # A better tensordict could not be had just now, so the pairing is not kept.
    stopgap: bool = False
    # It is the other side's tensordict, and not the commit's own.
    borrowed: bool = False

    def adding(self, text: str, **state: bool) -> "Reason":
        return msgspec.structs.replace(self, text=self.text + text, **state)

    def __str__(self) -> str:
        return self.text


def encode_choice(version: str, reason: Reason) -> bytes:
    return msgspec.json.encode((version, reason))


def decode_choice(data: bytes) -> tuple[str, Reason]:
    """Read a cached pairing. An earlier release's holds the reason as text alone."""
    version, reason = msgspec.json.decode(data, type=tuple[str, Reason | str])
    if isinstance(reason, str):
        reason = Reason(reason, far="days away" in reason, stopgap="taken because" in reason)
    return version, reason
