"""The names that code can put together as it runs, as in `getattr(self, f"_step_{kind}")`."""

import re
from collections.abc import Iterable, Iterator

# A field of an f-string or of `format`, or one of `%`.
HOLE = re.compile(r"\{[^{}\n]*\}|%(?:\(\w+\))?[sd]")
FORMATTED = re.compile(rf"(?<!\w)\w*(?:(?:{HOLE.pattern})\w*)+")
QUOTED = re.compile(r"""["'](\w+)["']""")
# The names of classes and of an enum's members, which code can turn into text.
NAMED = re.compile(r"(?:class |^ +(?=[A-Z_]+ = ))(\w+)", re.MULTILINE)
IN_CLASS_NAME = re.compile(r"""["'](\w+)["'] (?:not )?in \S*__(?:qual)?name__""")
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
    r"(?:(?:get|has|set)attr\([^,]+,|(?:methodcaller|attrgetter|__getattribute__|\beval)\("
    r"|(?:__dict__|globals\(\)|vars\(\w+\))(?:\[|\.get\())\s*(.+)"
)
# Between two words of a name, in snake case or in camel case.
BORDER = r"(?:^|$|(?<=_)|(?=[_A-Z\d]))"


class Spellings:
    def __init__(self, files: Iterable[bytes]) -> None:
        code = b"\n".join(files).decode(errors="replace")
        self._all_words = set(re.findall(r"\w+", code.lower()))
        self._parts = {part.lower() for part in IN_CLASS_NAME.findall(code)}
        self._quoted = set(QUOTED.findall(code))
        self._words = {word.lower() for word in (*self._quoted, *NAMED.findall(code))}
        self._lettered = {template for template in _templates(code) if template.strip("*_")}
        # `*_*` would fit most names. So it counts only in a lookup, and in another file than the
        # name's own only when filled with words that the code has as text.
        self._blank = _templates("\n".join(_looked_up(code))) - self._lettered - {"*"}

    def may_spell(self, name: str, home: bytes) -> bool:
        """Or may make use of its text, if it is a class's. `home` is the file that defines it."""
        near = self._blank & _templates("\n".join(_looked_up(home.decode(errors="replace"))))
        words = "|".join(word for word in self._words if word in name.lower())
        patterns = [each.replace("*", rf"{BORDER}\w+{BORDER}") for each in self._lettered | near]
        patterns += [each.replace("*", f"_*(?i:{words})") for each in self._blank]
        if any(re.fullmatch(pattern, name) for pattern in patterns):
            return True
        return name.lstrip("_")[:1].isupper() and self._reads_class_name(name)

    def _reads_class_name(self, name: str) -> bool:
        folded = {word.replace("_", "").lower() for word in self._quoted - {name}}
        made = (each.replace("*", name).lower() for each in self._lettered)
        return (
            name.replace("_", "").lower() in folded
            or any(part in name.lower() for part in self._parts)
            or not self._all_words.isdisjoint(made)
        )


def _templates(code: str) -> set[str]:
    found = {HOLE.sub("*", text) for text in FORMATTED.findall(code)}
    for pattern, template in JOINED.items():
        found.update(map(template.format, re.findall(pattern, code)))
    return found


def _looked_up(code: str) -> Iterator[str]:
    """The expressions that lookups take their names from, directly or through another name."""
    functions = code.split("def ")
    attributes, helpers = set(), set()
    for function in functions:
        for expression in LOOKUP.findall(function):
            yield expression
            if found := re.match(r"([\w.]*\.)?(\w+)(\()?", expression):
                owner, name, call = found.groups()
                if call:
                    helpers.add(name)
                elif owner:
                    attributes.add(name)
                else:
                    yield from re.findall(rf"\b{name}(?:: [^=\n]+)? = (.+)", function)
    for name, value in re.findall(r"\.(\w+)(?:: [^=\n]+)? = (.+)", code):
        if name in attributes:
            yield value
    for function in functions:
        if function.partition("(")[0] in helpers:
            yield from re.findall(r"\breturn (.+)", function)
