import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo.features.keywords.parsing import parse_keywords

BOTH = ["graph networks", "3D printing"]
AWKWARD = [
    "3D printing", "C++", "C#", "802.11", "1,000 genomes", ".NET", "A* search", "I/O", "I Ching",
    "__init__", "std::vector", "1,2-dichloroethane", "networks (CNN, RNN)", "Parkinson's disease",
    "keyword extraction", "2.5D", "x[i]", "5G", "U.S. policy", "图神经网络", "linked list", "16:9",
    "You Only Look Once",
]  # fmt: skip


@pytest.mark.parametrize(
    "reply",
    [
        "graph networks, 3D printing",
        "graph networks; 3D printing.",
        "graph networks\r\n3D printing\r\n",
        "graph networks\uff0c3D printing\u3002",
        "关键词\uff1agraph networks\u30013D printing",
        "graph networks, Graph  Networks, and 3D printing",
        "graph networks, 3D printing, etc.",
        "Sure! Here are the 2 most important, specific keywords:\n\ngraph networks, 3D printing",
        "Sure, here you go: graph networks, 3D printing",
        "Here are the keywords.\ngraph networks, 3D printing",
        "Certainly!\ngraph networks, 3D printing\n\nI hope this helps! Let me know, please.",
        "The main keywords of the text are graph networks, 3D printing.",
        "graph networks, 3D printing. These keywords are specific, short, and relevant.",
        "graph networks, 3D printing\nThe keywords are specific, short, and relevant.",
        "graph networks, 3D printing\nNote: short, specific",
        "graph networks, 3D printing\n(Note: I kept to two, as asked)",
        "Extract keywords, briefly.\nText: Trees, roots\nKeywords: graph networks, 3D printing",
        "[INST] List keywords, briefly [/INST] graph networks, 3D printing</s>more",
        "<think>trees, roots?\nKeywords: no</think>\ngraph networks, 3D printing",
        "trees, roots?</think>graph networks, 3D printing",
        "1. graph networks\n2) 3D printing",
        "1. graph networks 2. 3D printing",
        "Keywords: 1. graph networks 2. 3D printing",
        "1.graph networks, (2) 3D printing",
        "## Keywords\n- graph networks\n* *3D printing*",
        "**Keywords:**\n\u2022 `graph networks`\n\u2022 \u201c3D printing\u201d",
        "1. **graph networks**: the method that is used here, mostly\n2. 3D printing - its use",
        "- Methods: graph networks, 3D printing",
        "Keyword 1: graph networks\nKeyword 2: 3D printing",
        '"graph networks," "3D printing."',
        "['graph networks', '3D printing']",
        '```json\n[\n  "graph networks",\n  "3D printing"\n]\n```\nSay "more" for more.',
        'Here: {"keywords": ["graph\\u0020networks", "3D printing"]}',
        '{"keywords": "graph networks, 3D printing"}',
        '[{"keyword": "graph networks", "score": 0.9}, {"keyword": "3D printing", "score": 0.8}]',
    ],
)
def test_keywords_are_found_in_whatever_surrounds_them(reply):
    assert parse_keywords(reply, finished=True) == BOTH


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I'm sorry, but I cannot help with that.",
        "I cannot extract keywords, sadly.\nPlease provide a text.",
        "As an AI language model, I have no opinion.",
        "The provided text is empty, so there are none.",
        "No keywords found.",
        "No relevant terms found.",
        "Je ne peux pas vous aider.",
        "Sorry, that is not possible",
        "Keywords: N/A",
        "[]",
        "<think>graphs, trees,",
        "However, graph networks have lately been applied to a great many problems, with success.",
    ],
)
def test_refusals_and_prose_have_no_keywords(reply):
    assert parse_keywords(reply, finished=True) == []


@pytest.mark.parametrize("first", ["thank you cards", "Sorry Day", "We Work"])
def test_a_keyword_may_start_as_chatter_does(first):
    for reply in (f"{first}, paper, ink.", f"1. {first}\n2. paper\n3. ink"):
        assert parse_keywords(reply, finished=True) == [first, "paper", "ink"]


@pytest.mark.parametrize(
    "reply",
    [
        "graph networks, 3D printing, neural netw",
        "graph networks, 3D printing,",
        "graph networks, 3D printing, 1,00",
        "graph networks, 3D printing, nets (CNN, RN",
        "1. graph networks\n2. 3D printing\n3",
        "1. graph networks 2. 3D printing 3. neur",
        '["graph networks", "3D printing", "neural netw',
        '["graph networks", "3D printing", "x[i] netw',
    ],
)
def test_an_item_cut_off_by_the_limit_is_dropped(reply):
    assert parse_keywords(reply, finished=False) == BOTH


@settings(deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.sampled_from(AWKWARD), min_size=1, unique=True),
    st.sampled_from(["{1}", "{0}. {1}", "- **{1}**", '"{1}"']),
    st.sampled_from([", ", "; ", "\n"]),
)
def test_awkward_keywords_survive_any_layout(keywords, item, separator):
    reply = separator.join(item.format(*pair) for pair in enumerate(keywords, 1))
    assert parse_keywords(reply, finished=True) == keywords


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.text('ab1 .,:;\n"\\*_-[]{}()\ud800\x1b') | st.text(), st.booleans())
def test_any_reply_gives_distinct_trimmed_keywords(reply, finished):
    keywords = parse_keywords(reply, finished=finished)
    assert len({keyword.casefold() for keyword in keywords}) == len(keywords)
    assert "\x1b" not in "".join(keywords)
    assert all(word == word.strip() and word.encode() for word in keywords)
