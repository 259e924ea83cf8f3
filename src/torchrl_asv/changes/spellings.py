"""The names that code can put together as it runs, as in `getattr(self, f"_step_{kind}")`."""

import re
from collections.abc import Iterable, Iterator

# A field of an f-string or of `format`, or one of `%`.
HOLE = re.compile(r"\{[^{}\n]*\}|%(?:\(\w+\))?[sd]")
FORMATTED = re.compile(rf"(?<!\w)\w*(?:(?:{HOLE.pattern})\w*)+")
QUOTED = re.compile(r"""["'](\w+)["']""")
# Other ways to build a name or to search for one, each with its template. A star is a hole.
JOINED = {
    r"""["'](\w+_)["']""": "{}*",
    r"""["'](\w+)["']\s*\+""": "{}*",
    r"""\+=?\s*["'](\w+)["']""": "*{}",
    r"""\+\s*["'](\w+)["']\s*\+""": "*{}*",
    r"""["'](_)["']\.join""": "*{}*",
    r"""(?:startswith|removeprefix|join)[(\[\s]+["'](\w+)["']""": "{}*",
    r"""(?:endswith|removesuffix)[(\s]+["'](\w+)["']""": "*{}",
}
# Its group is the rest of the line, from the name that is looked up.
LOOKUP = re.compile(
    r"(?:(?:get|has|set)attr\([^,]+,|(?:methodcaller|attrgetter)\("
    r"|(?:__dict__|globals\(\)|vars\(\w+\))(?:\[|\.get\())\s*(.+)"
)
# Between two words of a name, in snake case or in camel case.
BORDER = r"(?:^|$|(?<=_)|(?=[_A-Z\d]))"


class Spellings:
    def __init__(self, files: Iterable[bytes]) -> None:
        code = b"\n".join(files).decode(errors="replace")
        self._words = {word.lower() for word in QUOTED.findall(code)}
        self._lettered = {template for template in _templates(code) if template.strip("*_")}
        # `*_*` would fit most names. So it counts only in a lookup, filled with quoted words.
        self._blank = _templates("\n".join(_looked_up(code))) - self._lettered - {"*"}

    def __contains__(self, name: str) -> bool:
        words = "|".join(word for word in self._words if word in name.lower())
        patterns = [each.replace("*", rf"{BORDER}\w+{BORDER}") for each in self._lettered]
        patterns += [each.replace("*", f"_*(?i:{words})") for each in self._blank]
        return any(re.fullmatch(pattern, name) for pattern in patterns)


def _templates(code: str) -> set[str]:
    found = {HOLE.sub("*", text) for text in FORMATTED.findall(code)}
    for pattern, template in JOINED.items():
        found.update(map(template.format, re.findall(pattern, code)))
    return found


def _looked_up(code: str) -> Iterator[str]:
    """The expressions that lookups take their names from, directly or through a variable."""
    for function in code.split("def "):
        for expression in LOOKUP.findall(function):
            yield expression
            if variable := re.match(r"\w+", expression):
                yield from re.findall(rf"\b{variable[0]} = (.+)", function)
