"""Progress lines, in the style of asv's own."""

from asv.console import log


def say(message: str) -> None:
    # asv silences its log while it builds, which is when users most need to hear from us.
    log.flush()
    print(f"· {message}", flush=True)


def show_output(case: str, side: str, output: str) -> None:
    if output.strip():
        say(f"Output of {case} on {side}:\n{output.rstrip()}")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
