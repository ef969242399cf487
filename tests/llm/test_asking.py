import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from zoo.errors import InputError
from zoo.llm import Job, LLMSettings, Reply, Request
from zoo.llm.asking import ask
from zoo.llm.remote import RemoteModel

TEXTS = [f"text{number:02} about graphs" for number in range(40)]
REFUSAL = 400, {"error": "flagged"}, {}


class Words(Job):
    name = "words"

    def __init__(self, count=1, version=1):
        self.count, self.version = count, version

    @property
    def identity(self):
        return {"version": self.version}

    def request(self, text, earlier):
        before = [{"role": "assistant", "content": earlier.text}] if earlier else []
        return Request([*before, {"role": "user", "content": text}], 20)

    def settles(self, reply):
        return len(reply.text.split()) >= self.count


def answers(url, texts, job=None, max_characters=1000, **settings):
    model = RemoteModel(LLMSettings(**{"name": "tiny", "url": url, "batch_size": 4} | settings))
    return ask(model, job or Words(), texts, max_characters=max_characters)


def text_of(body):
    return body["messages"][-1]["content"]


def asked(server):
    return [text_of(body) for body in server.requests]


def test_answers_come_in_order_and_are_paid_for_once(llm_server):
    start = time.perf_counter()
    first = answers(llm_server.url, [*TEXTS, TEXTS[0]])
    assert 0 < sum(answer.seconds for answer in first[:-1]) <= time.perf_counter() - start
    assert [answer.reply.text for answer in first[:-1]] == [t.replace(" ", ", ") for t in TEXTS]
    assert answers(llm_server.url, [*TEXTS, TEXTS[0]], batch_size=2, timeout=9) == first
    assert sorted(asked(llm_server)) == TEXTS


@pytest.mark.parametrize(
    "other", [{"name": "big"}, {"revision": "2"}, {"job": Words(version=2)}, {"max_characters": 9}]
)
def test_whatever_decides_a_reply_keys_it(llm_server, other):
    answers(llm_server.url, ["graphs"])
    answers(llm_server.url, ["graphs"], **other)
    assert len(llm_server.requests) == 2


def test_replies_follow_a_model_to_another_address_only_if_it_has_a_revision(
    llm_server, start_llm_server
):
    moved = start_llm_server()
    for server in (llm_server, moved):
        answers(server.url, ["labelled"], revision="q4")
        answers(server.url, ["unlabelled"])
    assert asked(moved) == ["unlabelled"]


def test_a_reply_that_no_longer_settles_grows_from_the_same_shortened_text(llm_server):
    def respond(body):
        if len(text_of(body)) > 120:
            return 400, {"error": {"message": "maximum context length is 30 tokens"}}, {}
        return f"{body['messages'][0]['content']} more" if len(body["messages"]) > 1 else "one"

    llm_server.respond = respond
    (first,) = answers(llm_server.url, ["word " * 200], max_characters=400)
    (grown,) = answers(llm_server.url, ["word " * 200], Words(2), max_characters=400)
    assert [len(text) for text in asked(llm_server)] == [399, 199, 99, 99]
    assert (first.characters, grown.characters, grown.reply.text) == (99, 99, "one more")
    assert grown.seconds > first.seconds
    assert answers(llm_server.url, ["word " * 200], max_characters=400) == [grown]


def test_halving_ends_when_nothing_fits(llm_server):
    llm_server.respond = lambda body: (413, b"context size exceeded", {})
    with pytest.raises(InputError, match="context size exceeded"):
        answers(llm_server.url, ["word " * 200])
    assert min(map(len, asked(llm_server))) >= 25


@pytest.mark.parametrize("bad", [REFUSAL, ""])
def test_two_bad_outcomes_are_forgiven(llm_server, bad):
    llm_server.respond = lambda body: "fine" if asked(llm_server).count(text_of(body)) > 2 else bad
    assert {answer.reply.text for answer in answers(llm_server.url, TEXTS[:12])} == {"fine"}


def test_texts_that_keep_failing_are_reported_after_the_rest_are_stored(llm_server):
    bad = {"flagged \x1b[2J" + "long " * 50: REFUSAL, "flagged too": REFUSAL, "mute": " "}
    llm_server.respond = lambda body: bad.get(text_of(body), "fine")
    with pytest.raises(InputError, match=r"3 of 43 texts: 2 like 'flagged.*HTTP 400") as raised:
        answers(llm_server.url, [*bad, *TEXTS])
    assert "1 like 'mute' (the reply was of no use" in str(raised.value)
    assert str(raised.value).isprintable()
    assert Counter(asked(llm_server)) == Counter([*bad] * 3 + TEXTS)

    llm_server.requests.clear()
    llm_server.respond = lambda body: "fine"
    answers(llm_server.url, [*bad, *TEXTS])
    assert sorted(asked(llm_server)) == sorted(bad)


def test_it_gives_up_early_when_everything_fails(llm_server):
    llm_server.respond = lambda body: REFUSAL
    with pytest.raises(InputError, match="the rest were not tried"):
        answers(llm_server.url, TEXTS)
    assert len(set(asked(llm_server))) < len(TEXTS) / 2


def test_replies_stored_in_format_1_still_open(llm_server, empty_cache):
    """The files are never remade: users' caches are like them."""
    shutil.copytree(Path(__file__).with_name("format_1"), empty_cache / "replies")
    (answer,) = answers(llm_server.url, ["Graphs of café \ud800 reviews"], revision="1")
    assert answer.reply == Reply("graphs, café, reviews", True, 5, 3)
    assert (answer.characters, answer.seconds > 0) == (24, True)
    assert not llm_server.requests


@pytest.fixture
def start_process(llm_server):
    """Runs this file, which asks about TEXTS and prints the replies."""
    command, started = [sys.executable, __file__, llm_server.url], []
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    def start():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, env=environment, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_stopped_process_ends_at_once_and_costs_at_most_one_batch(
    llm_server, start_process, name
):
    stuck, over = threading.Event(), threading.Event()

    def respond(body):
        if len(llm_server.requests) > 20:
            stuck.set()
            over.wait()
        return "fine"

    llm_server.respond = respond
    process = start_process()
    try:
        assert stuck.wait(120)
        process.send_signal(signal.Signals[name])
        assert process.wait(60) == -signal.Signals[name]
    finally:
        over.set()
    assert len(answers(llm_server.url, TEXTS)) == len(TEXTS)
    assert len(TEXTS) < len(llm_server.requests) <= len(TEXTS) + 4


def test_two_processes_divide_the_texts_and_both_get_every_answer(llm_server, start_process):
    both_at_work = threading.Event()

    def respond(body):
        if len(llm_server.requests) > 4:
            both_at_work.set()
        both_at_work.wait(120)
        return text_of(body)

    llm_server.respond = respond
    for process in [start_process(), start_process()]:
        assert process.communicate(timeout=120)[0].splitlines() == TEXTS
    assert sorted(asked(llm_server)) == TEXTS


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print(*(answer.reply.text for answer in answers(sys.argv[1], TEXTS)), sep="\n")
