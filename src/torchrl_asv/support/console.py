"""Lines for people to read, and users' text within them."""

import re
import shlex
import sys

from .live import view

# They command the terminal, or reorder or break the text around them, and show nothing themselves.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def warn(message: str) -> None:
    with view.aside():
        print(escaped(message), file=sys.stderr)


def say(message: str) -> None:
    """Print a line of progress."""
    with view.aside():
        print(f"· {escaped(message)}", flush=True)


def show_output(case: str, side: str, output: str) -> None:
    if output.strip():
        say(f"Output of {case} on {side}:\n{output.rstrip()}")


def escaped(text: str) -> str:
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def quoted(word: str) -> str:
    """The word, quoted for a shell: in double quotes where that is safe and reads better."""
    if _INVISIBLE.search(word):
        return "$'" + escaped(re.sub(r"[\\']", r"\\\g<0>", word)) + "'"
    return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if rest and minutes < 10 else f"{seconds / 60:.0f} min"


def factor(ratio: float) -> str:
    """The larger value over the smaller."""
    times = max(ratio, 1 / ratio)
    return f"{times:.2f}x" if times < 9.995 else f"{times:,.0f}x"


def size(ratio: float, words: tuple[str, str] = ("slower", "faster")) -> str:
    """As in "1.20x slower". The `words` are for a rise and for a fall."""
    rise, fall = words
    return f"{factor(ratio)} {rise if ratio >= 1 else fall}"
