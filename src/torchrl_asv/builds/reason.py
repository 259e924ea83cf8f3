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
    return msgspec.json.decode(data, type=tuple[str, Reason])
