import socket
import subprocess
import sys
import threading
import time
import traceback
from email.utils import formatdate

import pytest

from zoo.errors import InputError
from zoo.llm import Failure, LLMSettings, Reply, Request
from zoo.llm.remote import RemoteModel, client
from zoo.llm.remote.endpoint import Endpoint
from zoo.pretrained import pin

KEY = "sk-made/up-for-this-test"


@pytest.fixture(autouse=True)
def hurried_and_keyless(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.001)
    for name in ("TAGZOO_LLM_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


def outcomes(url, texts=("graph theory",), name="tiny", **settings):
    chats = [Request([{"role": "user", "content": text}], 6, opening="So:") for text in texts]
    model = RemoteModel(LLMSettings(name, url, **settings))
    found = dict(outcome for batch in model.answer(iter(chats)) for outcome in batch)
    return [found[chat] for chat in chats]


def in_turn(*responses):
    left = iter(responses)
    return lambda body: next(left, "fine")


def completion(finish_reason="stop", **message):
    return 200, {"choices": [{"message": message, "finish_reason": finish_reason}]}, {}


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_a_greedy_request_reaches_the_server_however_its_url_ends(llm_server, path):
    url = llm_server.url.removesuffix("/v1") + path
    assert outcomes(url, ["café \ud800"]) == [Reply("café", True, 2, 1)]
    messages = [{"role": "user", "content": "café ?"}]
    assert llm_server.requests == [
        {"model": "tiny", "messages": messages, "temperature": 0, "max_tokens": 6}
    ]


def test_a_whole_batch_is_open_at_once_and_no_more_is_drawn(llm_server):
    together, drawn, received = threading.Barrier(3), [], 0
    llm_server.respond = lambda body: str(together.wait(60))
    chats = (drawn.append(n) or Request([], 6) for n in range(12))
    for batch in RemoteModel(LLMSettings("tiny", llm_server.url, batch_size=3)).answer(chats):
        assert len(drawn) - received <= 3
        received += sum(isinstance(outcome, Reply) for _, outcome in batch)
    assert received == 12


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (completion("length", content="a, b"), Reply("a, b", False, 0, 0)),
        (completion(content=[{"text": "a"}, {"thinking": "b"}]), Reply("a", True, 0, 0)),
        (completion(content="a", reasoning="hm"), Reply("a", True, 0, 0)),
        (completion(content=None), "withheld"),
        (completion("length", content="", reasoning_content="hm"), "only reasoned"),
        ((200, b"<html>\xff\x1b[2J Log in</html>", {}), "no chat completion"),
        ((200, {"choices": []}, {}), "no chat completion"),
        ((200, [1], {}), "no chat completion"),
        ((200, b"[" * 100_000, {}), "no chat completion"),
        ((200, {"error": {"message": "upstream broke"}}, {}), "upstream broke"),
        ((422, {"detail": [{"msg": "bad field"}]}, {}), "bad field"),
    ],
)
def test_odd_responses(llm_server, response, expected):
    llm_server.respond = in_turn(response)
    (outcome,) = outcomes(llm_server.url)
    if isinstance(expected, Reply):
        assert outcome == expected
    else:
        assert expected in outcome.reason
        assert outcome.reason.isprintable()
        assert not outcome.too_long


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"message": "This model's maximum context length is 4096 tokens."}),
        (400, {"message": "Too much.", "code": "context_length_exceeded"}),
        (500, {"message": "the request exceeds the available context size"}),
        (413, "Request Entity Too Large"),
    ],
)
def test_a_prompt_that_does_not_fit_is_too_long(llm_server, status, error):
    llm_server.respond = in_turn((status, {"error": error}, {}))
    assert outcomes(llm_server.url)[0].too_long


@pytest.mark.parametrize(
    "setback", [(500, b"", {}), (503, b"loading", {}), None, (200, b"{", {"Content-Length": 99})]
)
def test_setbacks_are_retried_but_not_for_ever(llm_server, setback):
    llm_server.respond = in_turn(*[setback] * (2 * client.ATTEMPTS - 1))
    assert isinstance(outcomes(llm_server.url)[0], Failure)
    assert outcomes(llm_server.url)[0].text == "fine"


def test_a_silent_server_times_out(llm_server):
    over = threading.Event()
    llm_server.respond = lambda body: str(over.wait(60))
    (outcome,) = outcomes(llm_server.url, timeout=0.3)
    over.set()
    assert "--llm.timeout" in outcome.reason


def test_rate_limits_use_up_no_attempts(llm_server):
    limits = [(429, b"", {}), (429, b"", {"Retry-After": "soon"})] * client.ATTEMPTS
    llm_server.respond = in_turn(*limits)
    assert outcomes(llm_server.url)[0].text == "fine"


def test_retry_after_pauses_every_worker(llm_server):
    together, arrivals = threading.Barrier(2), []

    def respond(body):
        arrivals.append(time.monotonic())
        if len(arrivals) > 2:
            return "fine"
        if together.wait(60):
            return 429, b"", {"Retry-After": 1}
        time.sleep(0.5)
        return "fine"

    llm_server.respond = respond
    assert {outcome.text for outcome in outcomes(llm_server.url, "abc", batch_size=2)} == {"fine"}
    assert min(arrivals[2:]) >= arrivals[1] + 1


@pytest.mark.parametrize(
    ("response", "advice"),
    [
        ((401, {"error": {"message": f"Bad key {KEY}"}}, {}), "TAGZOO_LLM_KEY"),
        ((403, b"x" * 290 + KEY.encode(), {}), "TAGZOO_LLM_KEY"),
        ((404, b'{"echo": "%s"}' % KEY.replace("/", r"\/").encode(), {}), "--llm-url"),
        ((429, {"error": {"code": "insufficient_quota"}}, {}), "credit"),
        ((429, KEY.encode(), {"Retry-After": 86400}), "again later"),
        ((503, b"", {"Retry-After": formatdate(time.time() + 86400, usegmt=True)}), "again later"),
    ],
)
def test_a_refusal_of_everything_is_raised_at_once_without_the_key(
    llm_server, monkeypatch, response, advice
):
    monkeypatch.setenv("TAGZOO_LLM_KEY", KEY)
    llm_server.respond = in_turn(response)
    with pytest.raises(InputError, match=advice) as raised:
        outcomes(llm_server.url)
    assert KEY[:7] not in "".join(traceback.format_exception(raised.value))


def test_a_server_that_is_down_or_goes_down_is_named(llm_server):
    chats = iter([Request([], 6), Request([], 6)])
    llm_server.respond = in_turn()
    batches = RemoteModel(LLMSettings("tiny", llm_server.url, batch_size=1)).answer(chats)
    next(batches)
    llm_server.stop()
    for use in (lambda: next(batches), lambda: outcomes(llm_server.url)):
        with pytest.raises(InputError, match=f"Cannot reach the server at {llm_server.url}"):
            use()


def test_an_echoed_key_is_masked_but_a_word_is_not(llm_server, monkeypatch):
    monkeypatch.setenv("TAGZOO_LLM_KEY", f"{KEY}\n")
    llm_server.respond = lambda body: llm_server.headers[-1]["Authorization"]
    assert outcomes(llm_server.url)[0].text == "Bearer ***"
    monkeypatch.setenv("TAGZOO_LLM_KEY", "ollama")
    assert outcomes(llm_server.url)[0].text == "Bearer ollama"


def test_a_key_that_no_header_can_carry_is_refused_unseen(llm_server, monkeypatch):
    monkeypatch.setenv("TAGZOO_LLM_KEY", f"{KEY}\n{KEY}")
    with pytest.raises(InputError, match="TAGZOO_LLM_KEY holds") as raised:
        outcomes(llm_server.url)
    assert KEY not in "".join(traceback.format_exception(raised.value))


def test_openais_key_goes_only_to_the_server_that_it_is_for(
    llm_server, start_llm_server, monkeypatch
):
    stranger = start_llm_server()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", llm_server.url)
    outcomes(llm_server.url)
    outcomes(stranger.url)
    assert llm_server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert "Authorization" not in stranger.headers[0]
    # These only parse the address.
    assert Endpoint("https://api.openai.com/v1").key == KEY
    assert not Endpoint("http://api.openai.com/v1").key
    assert not Endpoint("https://api.openai.com.invalid/v1").key


def test_no_redirect_proxy_or_netrc_takes_anything_elsewhere(
    llm_server, start_llm_server, monkeypatch, tmp_path
):
    elsewhere = start_llm_server()
    (tmp_path / "netrc").write_text("default login me password mine")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", elsewhere.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    llm_server.respond = in_turn((307, b"", {"Location": f"{elsewhere.url}/chat/completions"}))
    with pytest.raises(InputError, match="Redirects are not followed"):
        outcomes(llm_server.url)
    assert "Authorization" not in llm_server.headers[0]
    assert not elsewhere.requests


@pytest.fixture
def real_server(tmp_path):
    from huggingface_hub import snapshot_download

    model = pin("HuggingFaceTB/SmolLM2-135M-Instruct")
    files = ["config.json", "generation_config.json", "model.safetensors", "tokenizer*"]
    folder = snapshot_download(model.name, revision=model.revision, allow_patterns=files)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", folder]
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32 --max-model-len 128"
    log = tmp_path / "server.log"
    with log.open("w") as file:
        server = subprocess.Popen(command + options.split(), stdout=file, stderr=file)
    try:
        for _ in range(1500):
            assert server.poll() is None, log.read_text()
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield folder, f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def test_transformers_serve(real_server):
    name, url = real_server
    question = "Tell me all about the capital of France."
    first, second, too_long = outcomes(url, [question, question, "word " * 200], name)
    assert first == second
    assert "France" in first.text or "Paris" in first.text
    assert (first.finished, first.reply_tokens, first.prompt_tokens > 9) == (False, 6, True)
    assert too_long.too_long
