"""Putting one question about many texts to a model, and never paying twice for a reply."""

import json
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from zoo.errors import InputError
from zoo.llm.interface import Failure, LanguageModel, Reply, Request
from zoo.llm.job import Answer, Job
from zoo.storage.cache import Shelf, Todo

TRIES = 3
FEWEST_CHARACTERS = 50
"""A text is not halved below this: then it is the instruction that does not fit."""
HOPELESS_AT_FIRST, HOPELESS_LATER = 8, 100
"""How many texts may fail in a row, before and after the first success."""


def ask(
    model: LanguageModel,
    job: Job,
    texts: Sequence[str],
    *,
    max_characters: int,
    max_failures: int = 0,
) -> list[Answer | None]:
    """Give an answer that settles each text, from the cache or else from the model.

    Args:
        max_failures: How many texts may keep failing. They give None.

    Raises:
        InputError: If more texts keep failing. The other texts' replies are stored first.
    """
    identity = {"model": model.identity, "job": job.identity, "max_characters": max_characters}
    interview = _Interview(model, job, max_characters)
    stored = Shelf("replies", identity).complete(
        texts, interview.run, label=job.name, done=lambda value: job.settles(_decode(value).reply)
    )
    if len(interview.failures) > max_failures:
        raise _failed(interview.failures, f"of {len(stored) + len(interview.failures):,} texts")
    return [None if text in interview.failures else _decode(stored[text]) for text in texts]


@dataclass
class _Question:
    text: str
    shown: str
    earlier: Reply | None = None
    seconds: float = 0.0
    tries: int = 0


class _Interview:
    """Turns texts into requests, and outcomes into stored answers or further requests."""

    def __init__(self, model: LanguageModel, job: Job, max_characters: int) -> None:
        self._model, self._job, self._max_characters = model, job, max_characters
        self.failures: dict[str, str] = {}
        self._open: dict[Request, _Question] = {}
        self._again: deque[_Question] = deque()
        self._failed_in_a_row, self._hopeless = 0, HOPELESS_AT_FIRST
        self._share, self._last_tick = 0.0, time.perf_counter()

    def run(self, todo: Todo) -> Iterator[dict[str, bytes]]:
        # A model stops drawing once the requests run out, so late retries need another round.
        while True:
            for outcomes in self._model.answer(self._requests(todo)):
                self._tick()
                yield dict(filter(None, (self._receive(*outcome) for outcome in outcomes)))
                if self._failed_in_a_row >= self._hopeless:
                    raise _failed(self.failures, "texts, so the rest were not tried")
            if not self._again:
                return

    def _requests(self, todo: Todo) -> Iterator[Request]:
        while question := self._again.popleft() if self._again else self._next_question(todo):
            request = self._job.request(question.shown, question.earlier)
            self._tick()
            question.seconds -= self._share
            self._open[request] = question
            yield request

    def _next_question(self, todo: Todo) -> _Question | None:
        for text, stored in todo:
            if stored is None:
                return _Question(text, self._job.shorten(text, self._max_characters))
            answer = _decode(stored)
            shown = self._job.shorten(text, answer.characters)
            return _Question(text, shown, answer.reply, answer.seconds)
        return None

    def _tick(self) -> None:
        """Divide the time among the open requests: each pays what ``_share`` grew while open."""
        now = time.perf_counter()
        if self._open:
            self._share += (now - self._last_tick) / len(self._open)
        self._last_tick = now

    def _receive(self, request: Request, outcome: Reply | Failure) -> tuple[str, bytes] | None:
        question = self._open.pop(request)
        question.seconds += self._share
        if isinstance(outcome, Failure):
            half = len(question.shown) // 2
            if outcome.too_long and half >= FEWEST_CHARACTERS:
                # The earlier reply may rest on the half that goes.
                question.shown, question.earlier = self._job.shorten(question.text, half), None
                self._again.append(question)
            else:
                self._retry(question, outcome.reason)
            return None
        if self._job.settles(outcome):
            self._failed_in_a_row, self._hopeless = 0, HOPELESS_LATER
        else:
            question.earlier = outcome
            self._retry(question, f"the reply was of no use: {_start(outcome.text)}")
        return question.text, _encode(Answer(outcome, len(question.shown), question.seconds))

    def _retry(self, question: _Question, reason: str) -> None:
        question.tries += 1
        if question.tries < TRIES:
            self._again.append(question)
        else:
            self.failures[question.text] = reason
            self._failed_in_a_row += 1


def _failed(failures: dict[str, str], among: str) -> InputError:
    example = {reason: text for text, reason in reversed(failures.items())}
    causes = Counter(failures.values()).most_common(3)
    told = "; ".join(f"{n:,} like {_start(example[reason])} ({reason})" for reason, n in causes)
    return InputError(
        f"The model failed {TRIES} times on {len(failures):,} {among}: {told}. The replies so far "
        "are stored. Run again to ask only for the rest, check the model's name, or let that many "
        "texts go without keywords by --features.max_failures."
    )


def _start(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}...")


def _encode(answer: Answer) -> bytes:
    cost = {"characters": answer.characters, "seconds": answer.seconds}
    return json.dumps(asdict(answer.reply) | cost).encode()


def _decode(value: bytes) -> Answer:
    fields = json.loads(value)
    reply = Reply(*(fields[name] for name in ("text", "finished", "prompt_tokens", "reply_tokens")))
    return Answer(reply, fields["characters"], fields["seconds"])
