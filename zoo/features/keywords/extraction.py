"""From texts to their keywords."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from zoo.features.keywords.clauses import phrase_key
from zoo.features.keywords.phrases import has_phrase
from zoo.features.keywords.prompts import FreeKeywords, GroundedKeywords
from zoo.features.settings import FeatureSettings
from zoo.llm import LLMSettings, open_model
from zoo.llm.asking import ask

_open_and_keep = lru_cache(1)(open_model)


@dataclass(frozen=True)
class Extraction:
    """Each text's keywords, and what they cost, whether now or when they were stored."""

    keywords: list[list[str]]
    """Empty only for a text that has no word to choose, or that failed."""
    llm: LLMSettings
    """With the model's name and revision settled."""
    documents: int
    """How many distinct texts the model read."""
    failed: list[str]
    """Those that gave no usable reply, as far as the settings allow any."""
    shortened: int
    """How many it saw only the start of."""
    ungrounded: int
    """How many keywords are not in their text."""
    prompt_tokens: int
    reply_tokens: int
    seconds: float
    needed_tokens: int
    """Those that an empty cache would cost. Stored lists may be longer than was asked."""


def extract(
    texts: Sequence[str], settings: FeatureSettings, *, keep_loaded: bool = False, reserve: int = 0
) -> Extraction:
    """Ask the settings' model about each text that the cache has no reply for.

    Args:
        keep_loaded: Leave the model in memory for the next such call.
        reserve: Store lists of this many keywords where they serve smaller counts too, so that
            later calls need not read the texts again.

    Raises:
        InputError: If some text keeps failing.
    """
    model = (_open_and_keep if keep_loaded else open_model)(settings.llm)
    job = GroundedKeywords(settings) if settings.grounded else FreeKeywords(settings)
    longer = settings.grounded and reserve > settings.num_keywords
    asking = GroundedKeywords(replace(settings, num_keywords=reserve)) if longer else job
    asked = [text for text in dict.fromkeys(texts) if has_phrase(text)]
    limits = {"max_characters": settings.max_characters, "max_failures": settings.max_failures}
    outcomes = dict(zip(asked, ask(model, asking, asked, **limits), strict=True))
    by_text = {text: answer for text, answer in outcomes.items() if answer}
    answers = by_text.values()
    lists = {text: job.keywords(answer.reply) for text, answer in by_text.items()}
    keywords = [lists.get(text, []) for text in texts]
    return Extraction(
        keywords=keywords,
        llm=model.pinned,
        documents=len(asked),
        failed=[text for text in asked if text not in by_text],
        shortened=sum(answer.characters < len(text) for text, answer in by_text.items()),
        ungrounded=0 if settings.grounded else sum(map(_count_absent, keywords, texts)),
        prompt_tokens=sum(answer.reply.prompt_tokens for answer in answers),
        reply_tokens=sum(answer.reply.reply_tokens for answer in answers),
        seconds=sum(answer.seconds for answer in answers),
        needed_tokens=sum(job.tokens(answer.reply) for answer in answers),
    )


def _count_absent(keywords: list[str], text: str) -> int:
    stems = phrase_key(text)
    return sum(phrase_key(keyword) not in stems for keyword in keywords)
