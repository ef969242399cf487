import random
import re
from dataclasses import replace
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo.errors import InputError
from zoo.features import FeatureSettings
from zoo.features.keywords.clauses import phrase_key
from zoo.features.keywords.extraction import extract
from zoo.features.keywords.grounding import GroundedList, read_list
from zoo.features.keywords.phrases import find_phrases
from zoo.llm import LLMSettings

SMALL = FeatureSettings("keywords", llm=LLMSettings("HuggingFaceTB/SmolLM2-135M-Instruct"))
ABSTRACT = (
    "Drip irrigation for olive groves\nWe test whether soil moisture sensors can cut water use in "
    "dry regions. A feedback controller keeps crop yield stable, and outperforms fixed schedules."
)
SUBJECTS = {
    *("Drip irrigation", "olive groves", "soil moisture sensors", "water use", "dry regions"),
    *("feedback controller", "crop yield", "fixed schedules"),
}
WORDS = ["graph", "graphs", "Graph", "neural", "network", "of", "the", "data-base", "3D", "42"]
WORDS += ["C++", "émile", *"图网.,;\n"]


def phrases(text):
    return {phrase.text for phrase in find_phrases(text)}


def write_at_random(text, count, seed, earlier=()):
    guide, choices = (
        GroundedList(text, count, earlier, lambda s: tuple(s.encode())),
        random.Random(seed),
    )
    written = 0
    while allowed := list(guide.allowed()):
        assert set(allowed) <= guide.vocabulary
        guide.advance(choices.choice(allowed))
        written += 1
    assert written <= guide.most_tokens
    return read_list(guide.text), guide.finished


@given(st.lists(st.sampled_from(WORDS), max_size=40), st.integers(1, 8), st.integers())
@settings(max_examples=150, derandomize=True, deadline=None)
def test_whatever_a_model_prefers_its_list_is_grounded_and_distinct(words, count, seed):
    text = " ".join(words)

    keywords, finished = write_at_random(text, count, seed)

    assert len(keywords) == count or (len(keywords) < count and finished)
    clauses = [" ".join(clause.split()) for clause in re.split("[.,;]", text)]
    assert all(any(keyword in clause for clause in clauses) for keyword in keywords)
    assert not any(phrase_key(a) in phrase_key(b) for a, b in permutations(keywords, 2))
    assert write_at_random(text, count + 3, seed + 1, keywords)[0][: len(keywords)] == keywords


@pytest.mark.parametrize(
    ("text", "present", "absent"),
    [
        ("We like graphs. Trees too", "graphs", "graphs Trees"),
        ("Olive groves\nWater is scarce", "Olive groves", "groves Water"),
        ("apples\npears", "pears", "apples pears"),
        ("murder|jury trial", "jury trial", "murder jury"),
        (
            "This line was wrapped by an old mail program at a neural\n\tnetwork",
            "neural network",
            "a",
        ),
        ("the quality of service", "quality of service", "quality of"),
        ("peer-to-peer C++ over IEEE 802.11b", "IEEE 802.11b", "peer"),
        ("IT costs, and it rose in 1999", "IT costs", "1999"),
        ("We propose a new method for parsing", "parsing", "new method"),
        ("It is not waterproof", "not waterproof", "waterproof"),
        ("THIS IS THE WORST KETTLE, DROP IT", "WORST KETTLE", "IT"),
        ('<a href="x">Cheap flights</a>&nbsp;', "Cheap flights", "href"),
        ("See https://example.com/tours or mail ann@example.com", "mail", "com"),
        ("In 1,000 patients", "1,000 patients", "000 patients"),
        ("An ASP.NET outage", "ASP.NET outage", "NET outage"),
        ("A lack of vitamin A", "vitamin A", "A lack"),
        ("コンピューターサイエンスの研究", "コンピューターサイエンス", "イエンス"),
        ("图神经网络。文本分类", "神经网络", "网络文本"),
        ("हिन्दी भाषा का व्याकरण", "हिन्दी भाषा", "ह"),
    ],
)
def test_phrases_keep_to_words_and_sentences(text, present, absent):
    assert present in phrases(text)
    assert absent not in phrases(text)


def test_a_real_model_chooses_the_subject(empty_cache):
    texts = [ABSTRACT, "", "...", "of the", "Red pandas", ABSTRACT]

    extraction = extract(texts, replace(SMALL, num_keywords=6), keep_loaded=True)

    first, *others, last = extraction.keywords
    assert first == last
    assert len(first) == 6
    assert len(set(first) & SUBJECTS) >= 5
    assert others == [[], [], [], ["Red pandas"]]


def test_one_extraction_serves_smaller_counts_and_grows_to_larger(empty_cache):
    middle, few, many, again = (
        extract([ABSTRACT], replace(SMALL, num_keywords=count), keep_loaded=True)
        for count in (4, 2, 7, 4)
    )

    assert few.keywords[0] == middle.keywords[0][:2]
    assert few.seconds == middle.seconds
    assert len(many.keywords[0]) == 7
    assert many.keywords[0][:4] == middle.keywords[0] == again.keywords[0]


def test_a_reserved_list_is_asked_for_once_and_priced_by_the_part_in_use(empty_cache):
    few, many = (replace(SMALL, num_keywords=count) for count in (2, 6))

    first = extract([ABSTRACT], few, keep_loaded=True, reserve=6)
    second = extract([ABSTRACT], many, keep_loaded=True)

    assert first.keywords[0] == second.keywords[0][:2]
    assert first.seconds == second.seconds
    assert first.prompt_tokens < first.needed_tokens < second.needed_tokens
    assert second.needed_tokens == second.prompt_tokens + second.reply_tokens


def test_long_texts_are_cut_and_counted(empty_cache):
    cut = replace(SMALL, max_characters=32)

    extraction = extract([ABSTRACT, "Red pandas"], cut, keep_loaded=True)

    assert extraction.shortened == 1
    assert set(extraction.keywords[0]) == {"Drip irrigation", "olive groves"}


def test_free_generation_is_parsed(empty_cache):
    free = replace(SMALL, decoding="free", num_keywords=3)

    [keywords] = extract([ABSTRACT], free, keep_loaded=True).keywords

    assert 1 <= len(keywords) <= 3
    assert {keyword.lower() for keyword in keywords} & set(map(str.lower, SUBJECTS))


def test_a_useless_reply_is_asked_about_in_other_words(llm_server):
    llm_server.respond = lambda body: "olives, rain" if len(body["messages"]) > 1 else " "
    served = replace(SMALL, llm=LLMSettings("mock", llm_server.url))

    extraction = extract([ABSTRACT], served)

    assert extraction.keywords == [["olives", "rain"]]
    assert extraction.ungrounded == 1


def test_texts_that_keep_failing_stop_the_work_unless_so_many_are_allowed(llm_server):
    llm_server.respond = lambda body: "I cannot." if "pandas" in str(body) else "olives"
    served = replace(SMALL, llm=LLMSettings("mock", llm_server.url))
    texts = [ABSTRACT, "Red pandas", "Great!", "12 345"]

    with pytest.raises(InputError, match="max_failures"):
        extract(texts, served)
    extraction = extract(texts, replace(served, max_failures=1))

    assert extraction.keywords == [["olives"], [], [], []]
    assert extraction.failed == ["Red pandas"]
    assert "Great" not in str(llm_server.requests)
