"""The parts of a NumPy-style docstring, as plain text."""

import re
from dataclasses import dataclass
from typing import Self

_HEADING = re.compile(r"^([A-Z][A-Za-z ]+?) *\n-{3,} *$", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*)((?:\n(?: .*)?$)*)", re.MULTILINE)
"""An unindented line, and the indented lines under it."""
_MARKUP = re.compile(
    r"""
    ^(\ *)\.\.\ .*(?:\n(?:\1\ .*)?$)*  # a directive and its body
    | ^\ *(?:>>>|\.\.\.\ ).*           # example code
    | \ ?<[^<>`]*>(?=`)                # a link's target
    | :[a-z:]+:(?=`)                   # a role
    | \[\w+\]_                         # a citation
    | %\(\w+\)s                        # a template's slot
    | `~? | \*\*
    """,
    re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class Docstring:
    """A dedented docstring, cut at its headings."""

    opening: str
    sections: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Self:
        opening, *rest = _HEADING.split(text)
        return cls(_plain(opening), dict(zip(map(str.lower, rest[::2]), rest[1::2], strict=True)))

    def parameters(self) -> dict[str, str]:
        """Give each parameter's description, without the line that states its type."""
        return {
            name.strip(): _plain(description)
            for head, description in _ENTRY.findall(self.sections.get("parameters", ""))
            for name in head.partition(":")[0].split(",")
        }

    def see_also(self) -> list[str]:
        """Give the names under "See Also", qualified as far as they are written."""
        heads = (_plain(head) for head, _ in _ENTRY.findall(self.sections.get("see also", "")))
        return [name.strip(" .") for head in heads for name in head.partition(":")[0].split(",")]


def _plain(text: str) -> str:
    return " ".join(_MARKUP.sub("", text).split())
