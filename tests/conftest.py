import json
import re
import threading
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from scipy.sparse import csr_array

from zoo.graph import Edges, Graph, Labels, Nodes, Relation


def planted_graph(seed=0, papers=90, multilabel=False):
    """Papers whose words, citations and authors all hint at one of three topics.

    It has every awkward part: a paper without features, an isolated paper, an isolated author,
    featureless types, a type two hops from any features, and a relation without edges.
    """
    rng = np.random.default_rng(seed)
    topic = np.arange(papers) % 3
    own_words = np.arange(30) % 3 == topic[:, None]
    x = (rng.random((papers, 30)) < np.where(own_words, 0.4, 0.08)).astype(np.float32)
    x[0] = 0
    linked = np.repeat(np.arange(papers - 3), 2)
    cited = 3 * rng.integers(papers // 3 - 1, size=len(linked)) + topic[linked]
    author = 3 * rng.integers(8, size=len(linked)) + topic[linked]
    values = topic
    if multilabel:
        values = np.stack([topic != 0, topic != 1, topic == 1], 1).astype(np.int64)

    def numbered(prefix, count):
        return [f"{prefix}{number}" for number in range(count)]

    labels = Labels(("graphs", "text", "vision"), values)
    return Graph(
        nodes={
            "paper": Nodes(numbered("p", papers), x=csr_array(x), labels=labels),
            "author": Nodes(numbered("a", 25)),
            "lab": Nodes(numbered("l", 3)),
        },
        edges={
            Relation("paper", "cites", "paper"): Edges(np.stack([linked, cited])),
            Relation("author", "writes", "paper"): Edges(np.stack([author, linked])),
            Relation("author", "joins", "lab"): Edges(np.stack([np.arange(24), np.arange(24) % 3])),
            Relation("lab", "funds", "paper"): Edges(np.empty((2, 0), np.int64)),
        },
    )


@pytest.fixture
def make_papers():
    return planted_graph


@pytest.fixture
def papers():
    return planted_graph()


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Keeps every test, and the processes that it starts, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAGZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TAGZOO_CACHE", str(folder))
    return folder


class ChatServer(ThreadingHTTPServer):
    """An OpenAI-compatible server on loopback, whose keywords are the words of the text.

    `requests` and `headers` record what it was sent. Set `respond` to a function from a request's
    body to a reply's text, to (status, JSON or bytes, headers), or to None for hanging up.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ChatHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers = [], []
        self.respond = self.keywords
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @staticmethod
    def keywords(body):
        words = re.findall(r"\w{3,}", body["messages"][-1]["content"].split("\n\n", 1)[-1].lower())
        return ", ".join(dict.fromkeys(words)) or "nothing"

    def stop(self):
        self.shutdown()
        self.server_close()


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.headers.append(self.headers)
        known = self.path == "/v1/chat/completions"
        response = self.server.respond(body) if known else (404, b"Not Found", {})
        if isinstance(response, str):
            choice = {"message": {"content": response}, "finish_reason": "stop"}
            asked = sum(len(message["content"].split()) for message in body["messages"])
            usage = {"prompt_tokens": asked, "completion_tokens": len(response.split())}
            response = 200, {"choices": [choice], "usage": usage}, {}
        if response is not None:
            with suppress(ConnectionError):
                self.send(*response)

    def send(self, status, content, headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def start_llm_server():
    """For a second server, or a fixture that outlives one test."""
    servers = []
    yield lambda: servers.append(ChatServer()) or servers[-1]
    for server in servers:
        server.stop()


@pytest.fixture
def llm_server(start_llm_server, empty_cache):
    """A server that has been asked nothing, and a cache that holds nothing."""
    server = start_llm_server()
    yield server
    server.stop()


TOPICS = {
    "birds": ["wing", "feather", "nest", "beak", "song", "egg"],
    "cars": ["wheel", "engine", "brake", "road", "fuel", "gear"],
    "stars": ["nebula", "orbit", "comet", "galaxy", "planet", "light"],
}
FILLER = ["study", "review", "model", "of", "the", "good", "bad", *map(str, range(30))]


@pytest.fixture(scope="session")
def make_encoder(tmp_path_factory):
    """Saves a tiny random BERT, RoBERTa or DistilBERT with an MLM head, and gives its folder."""

    @cache
    def make(family="bert", layers=3):
        import torch
        from transformers import AutoConfig, AutoModelForMaskedLM, BertTokenizer

        words = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *FILLER]
        words += [word for own in TOPICS.values() for word in own]
        sizes = {"vocab_size": len(words), "max_position_embeddings": 80, "pad_token_id": 1}
        if family == "distilbert":
            sizes |= {"dim": 32, "n_layers": layers, "n_heads": 4, "hidden_dim": 48}
        else:
            sizes |= {"hidden_size": 32, "num_hidden_layers": layers, "num_attention_heads": 4}
            sizes |= {"intermediate_size": 48}
        folder = tmp_path_factory.mktemp(family)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            config = AutoConfig.for_model(family, initializer_range=0.2, **sizes)
            AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
        BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def make_text_graph():
    """Papers whose words, citations and authors go by topic; and readers' rated reviews of them.

    One paper has no text and one no link, and some citations are mutual or repeated.
    """

    def make(seed=0, papers=120):
        rng, topic = np.random.default_rng(seed), np.arange(papers) % 3

        def text(own, extra=()):
            words = rng.choice(list(TOPICS.values())[own], rng.integers(1, 6))
            return " ".join([*extra, *words, *rng.choice(FILLER[7:], rng.integers(3))])

        def alike(sources, count):
            return 3 * rng.integers(count // 3, size=len(sources)) + topic[sources]

        linked = np.repeat(np.arange(papers - 1), 3)
        cites = np.stack([linked, alike(linked, papers - 3)])
        liked = rng.integers(2, size=len(linked))
        reviews = Edges(
            np.stack([alike(linked, 30), linked]),
            [
                text(topic[n], [["bad", "good"][good]])
                for n, good in zip(linked, liked, strict=True)
            ],
            Labels(("1", "5"), liked),
        )
        texts = ["", *map(text, topic[1:])]
        return Graph(
            {
                "paper": Nodes(
                    [f"p{n}" for n in range(papers)], texts, labels=Labels(tuple(TOPICS), topic)
                ),
                "author": Nodes([f"a{n}" for n in range(25)]),
                "reader": Nodes([f"r{n}" for n in range(31)]),
            },
            {
                Relation("paper", "cites", "paper"): Edges(
                    np.c_[cites, cites[::-1, :40], cites[:, :9]]
                ),
                Relation("paper", "by", "author"): Edges(
                    np.stack([linked, alike(linked, 24)])[:, ::2]
                ),
                Relation("reader", "reviews", "paper"): reviews,
            },
        )

    return make
