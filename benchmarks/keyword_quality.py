"""How well keywords match professional indexers' on Inspec (Hulth, 2003).

    python -m benchmarks.keyword_quality

Needs the extra ``benchmarks``. Every fifth abstract is for development: the grounding rules were
made on those, and each baseline chooses its settings there. Scores come from the others.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from zipfile import Path as ZipPath

import numpy as np
from jsonargparse import auto_cli
from keybert import KeyBERT

from benchmarks.comparison import mean_and_error, print_header, print_row
from datamodules.catalogue import RemoteFile
from datamodules.downloads import fetch
from zoo.features import FeatureSettings
from zoo.features.keywords.clauses import phrase_key
from zoo.features.keywords.extraction import extract
from zoo.features.keywords.phrases import Phrase, find_phrases
from zoo.llm import LLMSettings
from zoo.ops import keep_freed_memory

INSPEC = RemoteFile(
    "keyphrases/Inspec.zip",
    "https://raw.githubusercontent.com/LIAAD/KeywordExtractor-Datasets/"
    "8cd1e18ab750143e2075457ef5e0481754e3e966/datasets/Inspec.zip",
    "0868ca0753b69bcea9132def9f2a65c087bca39fc0360d82905e3debb0bf4de2",
)
COUNT = 10

Method = Callable[[list[str]], list[list[str]]]


@dataclass(frozen=True)
class Abstract:
    """A title and abstract, and the stems of the indexers' phrases."""

    text: str
    gold: set[str]


def read_inspec() -> list[Abstract]:
    """In the order of their numbers, with wrapped lines joined."""
    root = ZipPath(fetch(INSPEC), "Inspec/")

    def unwrapped(path: ZipPath) -> str:
        return path.read_text("utf-8").replace("\n\t", " ").strip()

    numbers = sorted(int(path.stem) for path in (root / "docsutf8").iterdir())
    return [
        Abstract(
            unwrapped(root / f"docsutf8/{number}.txt"),
            set(map(phrase_key, unwrapped(root / f"keys/{number}.key").splitlines())),
        )
        for number in numbers
    ]


def f1_scores(lists: list[list[str]], abstracts: list[Abstract]) -> np.ndarray:
    """F1 at 10 in percent, by exact match of stems. A short list is scored as it is."""
    keys = [set(map(phrase_key, keywords[:COUNT])) for keywords in lists]
    pairs = zip(keys, (abstract.gold for abstract in abstracts), strict=True)
    return np.array([200 * len(own & gold) / (len(own) + len(gold)) for own, gold in pairs])


class TfidfPhrases:
    """Ranks the phrases that grounded decoding chooses from, by statistics of the whole corpus."""

    def __init__(self, corpus: Sequence[str]) -> None:
        self.size = len(corpus)
        self.frequency = Counter(
            key
            for text in corpus
            for key in {f" {stem} " for stem in phrase_key(text).split()}
            | {phrase.key for phrase in find_phrases(text)}
        )

    def variants(self) -> list[Method]:
        """As whole phrases or as sums over their words, up to some length."""
        return [
            partial(self._top, score=partial(self._weight, by_word=by_word, longest=longest))
            for by_word in (False, True)
            for longest in (2, 3, 4)
        ]

    def shaped_variants(self) -> list[Method]:
        """With the log-odds for a phrase's shape that grounded decoding adds."""
        return [partial(self._top, score=partial(self._shaped, share=s)) for s in (0.5, 1, 2, 4)]

    def _weight(self, phrase: Phrase, stems: str, *, by_word: bool, longest: int) -> float:
        words = phrase.key.split()
        units = [f" {word} " for word in words] if by_word else [phrase.key]
        total = sum(stems.count(u) * math.log(self.size / self.frequency[u]) for u in units)
        return total * (len(words) <= longest and "of" not in words)

    def _shaped(self, phrase: Phrase, stems: str, *, share: float) -> float:
        return phrase.odds + share * math.log1p(
            self._weight(phrase, stems, by_word=True, longest=4)
        )

    def _top(self, texts: list[str], score: Callable[[Phrase, str], float]) -> list[list[str]]:
        lists = []
        for text in texts:
            kept: list[Phrase] = []
            weigh = partial(score, stems=phrase_key(text))
            for phrase in sorted(find_phrases(text), key=weigh, reverse=True):
                if len(kept) < COUNT and not any(map(phrase.nests_with, kept)):
                    kept.append(phrase)
            lists.append([phrase.text for phrase in kept])
        return lists


def keybert_variants() -> list[Method]:
    """With MiniLM, by phrase length and with or without diversification."""
    model = KeyBERT(FeatureSettings.embedding_model)

    def top(texts: list[str], **options: object) -> list[list[str]]:
        found = model.extract_keywords(texts, top_n=COUNT, **options)
        return [[phrase for phrase, _ in ranked] for ranked in found]

    return [
        partial(top, keyphrase_ngram_range=lengths, use_mmr=diverse, diversity=0.3)
        for lengths in ((1, 2), (2, 2))
        for diverse in (False, True)
    ]


def with_llm(texts: list[str], *, name: str, decoding: str) -> list[list[str]]:
    """Replies are cached, so an interrupted run goes on. A text that fails scores 0."""
    settings = FeatureSettings(
        llm=LLMSettings(name), num_keywords=COUNT, decoding=decoding, max_failures=len(texts)
    )
    return extract(texts, settings).keywords


def main(
    llms: tuple[str, ...] = tuple(f"HuggingFaceTB/SmolLM2-{s}-Instruct" for s in ("135M", "360M")),
    count: int = 200,
    tuned_on: int = 60,
) -> None:
    """Print each method's mean F1 with its standard error, and its list for one abstract."""
    keep_freed_memory()
    abstracts = read_inspec()
    development = abstracts[::10][:tuned_on]
    held_out = [abstract for row, abstract in enumerate(abstracts) if row % 5]
    test = [held_out[row] for row in np.random.default_rng(0).permutation(len(held_out))[:count]]

    def tuned(variants: list[Method]) -> Method:
        texts = [abstract.text for abstract in development]
        return max(variants, key=lambda method: f1_scores(method(texts), development).mean())

    tfidf = TfidfPhrases([abstract.text for abstract in abstracts])
    methods = {
        "TF-IDF phrases": tuned(tfidf.variants()),
        "TF-IDF phrases with the shape odds": tuned(tfidf.shaped_variants()),
        "KeyBERT": tuned(keybert_variants()),
    }
    for name in llms:
        for decoding in ("free", "grounded"):
            methods[f"{name}, {decoding}"] = partial(with_llm, name=name, decoding=decoding)
    print_header("Method", "F1@10", "Keywords a text", "Example")
    for name, method in methods.items():
        lists = method([abstract.text for abstract in test])
        length = f"{np.mean([len(keywords) for keywords in lists]):.1f}"
        print_row([name, mean_and_error(f1_scores(lists, test)), length, "; ".join(lists[0])])


if __name__ == "__main__":
    auto_cli(main)
