"""Keeping a bounded number of requests open at a server."""

from collections.abc import Iterator
from itertools import islice
from queue import SimpleQueue
from threading import Thread
from typing import Any

from requests import Session

from zoo.errors import InputError
from zoo.llm.interface import LanguageModel, Outcome, Request
from zoo.llm.remote.client import Client
from zoo.llm.remote.endpoint import Endpoint
from zoo.llm.settings import LLMSettings

OPEN_REQUESTS = 8


class RemoteModel(LanguageModel):
    """A model of an OpenAI-compatible server, such as vLLM, llama.cpp or Ollama."""

    def __init__(self, settings: LLMSettings) -> None:
        if settings.url is None:
            raise InputError("A model on a server needs the server's address. Give --llm-url.")
        self.pinned = settings
        self._endpoint = Endpoint(settings.url)

    @property
    def identity(self) -> dict[str, Any]:
        # Some servers ignore the name, so only a revision vouches for weights at another address.
        name, revision = self.pinned.name, self.pinned.revision
        return {"name": name, "revision": revision, "server": bool(revision) or self._endpoint.url}

    def answer(self, requests: Iterator[Request]) -> Iterator[list[Outcome]]:
        client = Client(self._endpoint, self.pinned)
        asked: SimpleQueue[Request | None] = SimpleQueue()
        arrived: SimpleQueue[Outcome | Exception] = SimpleQueue()
        room = self.pinned.batch_size or OPEN_REQUESTS
        in_flight = threads = 0
        try:
            while True:
                for request in islice(requests, room - in_flight):
                    asked.put(request)
                    in_flight += 1
                    if in_flight > threads:
                        # Daemons, since a pool would hold Ctrl-C up until every reply had come.
                        Thread(target=_serve, args=(client, asked, arrived), daemon=True).start()
                        threads += 1
                if not in_flight:
                    return
                results = [arrived.get()]
                results += [arrived.get() for _ in range(arrived.qsize())]
                in_flight -= len(results)
                if outcomes := [result for result in results if isinstance(result, tuple)]:
                    yield outcomes
                for result in results:
                    if isinstance(result, Exception):
                        raise result
        finally:
            client.stopped.set()
            for _ in range(threads):
                asked.put(None)


def _serve(
    client: Client, asked: SimpleQueue[Request | None], arrived: SimpleQueue[Outcome | Exception]
) -> None:
    with Session() as session:
        while request := asked.get():
            try:
                arrived.put((request, client.send(session, request)))
            except Exception as error:
                arrived.put(error)
