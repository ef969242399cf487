"""How much some words look like a keyword, before any model has read them.

Left alone, a small model lists single words and fragments. These log-odds lean it towards whole
noun phrases. The word lists are English; the other cues hold in any language.
"""

import re
from collections.abc import Sequence

EMPTY_WORDS = frozenset(
    """
    approach approaches article author authors based better best case cases certain common current
    different eight example examples existing first five following four general given good great
    high important large last latter like made main make makes method methods new next number novel
    one ones paper particular possible previous problem problems purpose recent respect result
    results second seven simple six small study ten thing things third three two use useful way ways
    well work
    """.split()  # noqa: SIM905
)
"""They fit any subject, so a phrase of these alone says nothing."""

_VERB = re.compile(
    r"""(achiev|allow|analy[sz]|appl[iy]|argu|compar|consider|contain|demonstrat|deriv|describ
    |determin|develop|discuss|enabl|evaluat|examin|explain|explor|find|found|giv|illustrat|improv
    |includ|introduc|investigat|involv|known?|obtain|offer|outperform|perform|present|propos|prov
    |provid|reduc|represent|requir|shown?|solv|suggest|tak)(e|e?s|ed|ing)?""",
    re.VERBOSE,
)
_PARTICIPLE_OR_ADVERB = re.compile(r".{2,}([^e]ed|[^abfp]ly|[ai]bly)")
_ADJECTIVE = re.compile(r".{3,}(ic|ical|ional|ive|ous|[ai]ble|ful|less)")
_PLURAL = re.compile(r".{2,}[^cisu'\u2019]s")


def shape_odds(words: Sequence[str], *, opens: bool, closes: bool, repeated: bool) -> float:
    """Score a phrase by its words and its places in the text.

    Args:
        words: As written.
        opens: Whether it ever follows a function word or punctuation.
        closes: Whether it ever precedes one.
        repeated: Whether it occurs more than once.
    """
    lowered = [word.lower() for word in words]
    first, inner, last = lowered[0], lowered[:-1], lowered[-1]
    cues = (
        (2.0, opens),
        (3.0, closes),
        (1.5, repeated),
        (-4.0, len(words) == 1 and not words[0].isupper()),
        (-5.0, "of" in inner),
        (-5.0, first in EMPTY_WORDS),
        (-1.0, last in EMPTY_WORDS),
        (-5.0, any(map(_VERB.fullmatch, lowered))),
        (-5.0, _PARTICIPLE_OR_ADVERB.fullmatch(last)),
        (-1.0, _PARTICIPLE_OR_ADVERB.fullmatch(first)),
        (-3.0, _ADJECTIVE.fullmatch(last)),
        # Within a phrase, a final s mostly marks a verb, or the noun before one.
        (-3.0, any(map(_PLURAL.fullmatch, inner))),
    )
    return sum(odds for odds, found in cues if found)


def says_something(words: Sequence[str]) -> bool:
    """Whether any of the words could name a subject."""
    return any(
        word not in EMPTY_WORDS
        and word != "of"
        and any(map(str.isalpha, word))
        and not _VERB.fullmatch(word)
        for word in map(str.lower, words)
    )
