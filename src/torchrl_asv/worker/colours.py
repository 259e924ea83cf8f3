"""What a case prints may be coloured for a terminal."""

import re

COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def uncoloured(output: str) -> str:
    return COLOUR.sub("", output)
