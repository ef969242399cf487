"""Reading keywords out of whatever a chat model wrote. Every pattern takes linear time."""

import json
import re

MOST_WORDS, MOST_CHARACTERS = 8, 100
"""Anything longer is a sentence."""

_SEPARATORS = ",;|\n\u2022\u3001\uff0c\uff1b"
_QUOTES = "\"'`\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d"
_KEYWORDS = r"(?:key[ -]?(?:word|phrase|term)s?\b|关键词|關鍵詞|キーワード)"

_BEFORE_ANSWER = re.compile(r"</think(?:ing)?>|\[/INST\]", re.I)
_AFTER_ANSWER = re.compile(r"<think(?:ing)?>|</s>|<\|\w{1,20}\|>", re.I)
_HEADER = re.compile(rf"^[#* ]{{0,8}}{_KEYWORDS}\**+[:\uff1a](?=\W*+\w)", re.I | re.M)
_JSON = re.compile(r"(?:^|:) ?[\[{][\s{]{0,40}\"", re.M)
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*+:)?|".*|([\[{])|([]}])', re.S)
_MARKUP = re.compile(r"\*\*|```\w*|</?(?:b|i|em|strong|li|ul|ol|p|br|keywords?)>")
_MARKER = re.compile(r"(?:[-*+\u2013\u2014] |\(?\d{1,3}(?:[.)](?!\d)|[:\u3001] ?(?!\d))|\d+ - ) ?")
_NUMBERED_LINE = re.compile(r"(?:^|: )\(?1[.)] .*", re.M)
_LATER_NUMBER = re.compile(r"(?<!:) \(?\d{1,3}[.)] ")
_COLON = re.compile(r":(?: |$)|\uff1a")
_DASH = re.compile(r"(?<![,;]) [-\u2013\u2014] ")
_INTRODUCTION = re.compile(rf"{_KEYWORDS}|\b(?:here|list|terms|answer|output|following)\b", re.I)
_OTHER_LABEL = re.compile(r"\W?(?:\w+ )?(?:abstract|text|document|title|note|explanation)", re.I)
_INTERJECTION = re.compile(r"^(?:sure|certainly|of course|okay|ok)[!,.] ?", re.I)
_LEAD_IN = re.compile(rf"the [^,.]{{0,60}}?{_KEYWORDS}[^,.]{{0,60}}? (?:are|include) ", re.I)
_CHATTER = re.compile(
    r"(?:^|(?<=[.!?]) )(?:i(?:['\u2019](?:m|ve|d|ll)| am| can| could| do| have| hope"
    r"| apologi[sz]e| will| would| was| need)|here(?:['\u2019]s| is| are)|there (?:is|are)"
    r"|these |this (?:is|list|text|abstract|paper|document) |you (?:can|may|have|did)"
    r"|note that|let me|hope th"
    r"|unfortunately|as an ai,|as an ai (?:language )?model|feel free"
    # These also start keywords, such as "thank you cards", so they must be in a sentence.
    r"|(?<=\D[.!?] )(?:we|please|sorry|thank you)\b"
    r"|(?:we|please|sorry|thank you)\b(?=,|[^,]{0,200}[.!?](?: |$)|(?: [^ ,]{1,40}){4})"
    r"|the (?:\w+ )?(?:text|abstract|document) (?:is|does|has|contains|you)\b"
    r"|no (?:\w+ )?key ?words|抱歉|对不起|申し訳)",
    re.I,
)
# Commas stay within brackets, and in 1,000 and 1,2-diol.
_ITEM = re.compile(rf"(?:\([^()]{{0,80}}\)|(?<=\d),(?=\d{{3}}\b|\d-)|[^{_SEPARATORS}])++")
_CUT_WITHIN_ITEM = re.compile(r"(?:(?<=\d),\d{0,3}|\([^()\n]{0,80})\Z")
_EMPHASIS = re.compile(r"\*(.+)\*|_([^_]+)_|__(.+ .+)__|\(([^()]+)\)")
_INITIALS = re.compile(r"\b[A-Z]\.[A-Z]$")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")
_FILLERS = frozenset({"etc", "n/a", "none", "keywords", "and more", "and so on"})


def parse_keywords(reply: str, *, finished: bool) -> list[str]:
    """The distinct keywords of a reply, in its order. A refusal has none.

    Args:
        reply: The model's own words, with any reasoning, preamble or markup.
        finished: Whether the reply ended of itself. If not, its last keyword may be half of one.
    """
    answer = _AFTER_ANSWER.split(_BEFORE_ANSWER.split(reply)[-1], maxsplit=1)[0]
    if header := _HEADER.search(answer):
        answer = answer[header.start() :]
    if opening := _JSON.search(answer):
        items = _json_items(answer[opening.start() :])
    else:
        answer = _NUMBERED_LINE.sub(lambda line: _LATER_NUMBER.sub(",", line[0]), answer)
        items = []
        for line in (answer if finished else _without_last_item(answer)).splitlines():
            items += _line_items(line, is_first=not items)
    distinct: dict[str, str] = {}
    for item in filter(_is_keyword, map(_bare, items)):
        distinct.setdefault(item.casefold(), item)
    return list(distinct.values())


def _without_last_item(answer: str) -> str:
    answer = _CUT_WITHIN_ITEM.sub("", answer)
    return answer[: max(map(answer.rfind, _SEPARATORS)) + 1]


def _json_items(answer: str) -> list[str]:
    """The closed strings that are no names of fields, so JSON that was cut off is read too."""
    items, depth = [], 0
    for string, colon, opening, closing in _JSON_TOKEN.findall(answer):
        depth += len(opening) - len(closing)
        if not depth:
            break
        if string and not colon:
            try:
                items.append(json.loads(string, strict=False))
            except ValueError:
                items.append(string)
    return _ITEM.findall(items[0]) if len(items) == 1 else items


def _line_items(line: str, *, is_first: bool) -> list[str]:
    line = " ".join(_MARKUP.sub("", line).split())
    if line.startswith(("# ", "##")):
        line = line.partition(":")[2].lstrip()
    line = _without_label(line)
    line = _INTERJECTION.sub("", line)
    # "The keywords are" leads into a list, but after one it starts a remark.
    if lead_in := _LEAD_IN.match(line):
        line = line[lead_in.end() :] if is_first else ""
    line = _CHATTER.split(line, maxsplit=1)[0]
    items = _ITEM.findall(line)
    if len(items) > 1:
        items[-1] = items[-1].strip().removeprefix("and ")
    return [] if _is_prose(items) else items


def _without_label(line: str) -> str:
    """Keep the side of a colon that holds keywords: they may be introduced, or explained."""
    marker = _MARKER.match(line)
    body = line[marker.end() :] if marker else line
    head, *tails = _COLON.split(body, maxsplit=1)
    if not tails:
        return _DASH.split(line, maxsplit=1)[0] if marker else line
    tail = tails[0].strip()
    if not tail or _OTHER_LABEL.fullmatch(head):
        return ""
    if _INTRODUCTION.search(head) and not marker:
        return tail
    if len(_ITEM.findall(head)) > 1:
        return f"{head},{tail}"
    listed = _ITEM.findall(tail)
    is_list = len(listed) > 1 and all(len(item.split()) <= MOST_WORDS // 2 for item in listed)
    return tail if is_list or re.match(_KEYWORDS, head, re.I) else head


def _is_prose(items: list[str]) -> bool:
    """A sentence has commas too, but most of its words lie in long stretches between them."""
    lengths = [len(item.split()) for item in items]
    if len(items) == 1 and items[0].endswith(".") and not _MARKER.match(items[0]):
        return lengths[0] >= MOST_WORDS // 2
    return 2 * sum(length for length in lengths if length > MOST_WORDS) > sum(lengths)


def _bare(item: str) -> str:
    item = " ".join(_CONTROL.sub(" ", item).split())
    if marker := _MARKER.match(item):
        item = item[marker.end() :]
    if item.count("[") != item.count("]") or item.startswith("["):
        item = item.strip("[].")
    stem = item.lstrip(f"{_QUOTES} ").rstrip(f"{_QUOTES} .!\u2026\u3002")
    if len(stem) <= MOST_CHARACTERS and (emphasis := _EMPHASIS.fullmatch(stem)):
        stem = emphasis[emphasis.lastindex or 0].strip()
    return f"{stem}." if _INITIALS.search(stem) and f"{stem}." in item else stem


def _is_keyword(item: str) -> bool:
    return (
        len(item) <= MOST_CHARACTERS
        and len(item.split()) <= MOST_WORDS
        and any(map(str.isalnum, item))
        and item.casefold() not in _FILLERS
    )
