"""Time the graph-nested encoder against the padded, per-example version in the tests.

    python -m benchmarks.nested_speed
    python -m benchmarks.nested_speed --cases [titles] --rounds 1 --clock cpu

Both run on vispubdata at the same precision, in turns, with their texts already tokenised. A
training step includes sampling and a fused AdamW step. Ours has the recipes' batches, and the
peer the quickest of several sizes. Ours embeds every paper. The peer, whose cost is the same for
each paper, embeds a sample.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from jsonargparse import auto_cli
from torch import Tensor, nn
from transformers import AutoModelForMaskedLM

import datamodules
from benchmarks.comparison import print_header, print_row
from datamodules.text.holdout import TRAIN
from datamodules.text.links import LinkDataModule
from tests.nested.padded import Padded, graphformers, word_scores
from zoo.graph import Graph
from zoo.graph.textual import PairSet
from zoo.hardware import quickest_dtype
from zoo.nn.nested.graphformers import GraphFormersSettings
from zoo.nn.nested.held import holding_weights
from zoo.nn.nested.network import View
from zoo.nn.nested.patton import PattonSettings
from zoo.nn.nested.pretrained import loading_unreported
from zoo.ops import keep_freed_memory
from zoo.tasks.links import LinkPredictor
from zoo.tasks.patton import PattonPretraining

CASES = {
    "abstracts_32": GraphFormersSettings(max_tokens=32),
    "abstracts_64": GraphFormersSettings(max_tokens=64),
    "paper_32": GraphFormersSettings(max_tokens=32, pooling="cls", readout=False, temperature=None),
    "titles": GraphFormersSettings(max_tokens=32),
    "patton": PattonSettings(max_tokens=32),
}
PEER_LINKS, PEER_NODES, PEER_SAMPLE = (8, 16, 32), (4, 16, 64), 64

Work = Callable[[], int]
"""Gives how many links or nodes it has done."""


class Contest:
    """One case's two models, and each one's work."""

    def __init__(self, graph: Graph, settings: GraphFormersSettings, mixed: bool) -> None:
        settings = replace(settings, inference_factor=1)  # More would cost only the peer.
        self.data, self.rng = LinkDataModule(graph), np.random.default_rng(0)
        self.autocast = partial(torch.autocast, "cpu", enabled=mixed, cache_enabled=False)
        is_patton = isinstance(settings, PattonSettings)
        self.task = (PattonPretraining if is_patton else LinkPredictor)(self.data.schema, settings)
        self.network, self.batches = self.task.network, cycle(self.data.train_dataloader())
        with loading_unreported():
            self.padded = Padded(settings.encoder, settings.max_tokens, settings.pooling)
            self.mlm = AutoModelForMaskedLM.from_pretrained(settings.encoder) if is_patton else None
        peer = nn.ModuleList([self.padded, self.network.aggregator])
        if self.mlm:
            delattr(self.mlm, self.mlm.base_model_prefix)
            peer.append(self.mlm)
        self.optimizers = [
            torch.optim.AdamW(model.parameters(), settings.learning_rate, fused=True)
            for model in (self.task, peer)
        ]
        self.papers = self.data.whole.numbers(graph.target)
        self.network.tokenizer(self.data.whole.texts.tolist())
        self.padded.tokens(self.data.whole.texts)

    def our_step(self) -> int:
        batch = next(self.batches)
        with self.autocast(), holding_weights():
            loss = sum(self.task.terms(batch).values())
        _descend(self.optimizers[0], loss)
        return batch.pairs[0].ends.shape[1]

    def peer_step(self, size: int) -> int:
        links = self.rng.choice(self.data.links[0][TRAIN], size, replace=False, axis=1)
        view, masked = View(self.data.training, 0, PairSet(links), self.rng), []

        def corrupt(ids: Tensor, real: Tensor) -> Tensor:
            chosen = real & (torch.rand(ids.shape) < self.network.settings.mask_share)
            masked.append(ids.masked_fill(~chosen, -100)[: links.size])
            return ids.masked_fill(chosen, self.padded.tokenizer.mask_token_id)

        with self.autocast():
            vectors, states = graphformers(
                self.padded, self.network, view, links.ravel(), corrupt if self.mlm else None
            )
            scores = self.network.scale * vectors[:size] @ vectors[size:].T
            loss = F.cross_entropy(scores, torch.arange(size))
            if self.mlm:
                words = word_scores(self.mlm, states).flatten(0, 1)
                loss = loss + F.cross_entropy(words, masked[0].ravel())
        _descend(self.optimizers[1], loss)
        return size

    def our_embedding(self) -> int:
        with self.autocast():
            return len(self.network.embed(self.data.whole, self.papers))

    def peer_embedding(self, size: int) -> int:
        nodes = self.rng.choice(self.papers, PEER_SAMPLE, replace=False)
        with self.autocast(cache_enabled=True), torch.no_grad():
            for batch in nodes.reshape(-1, size):
                graphformers(self.padded, self.network, View(self.data.whole), batch)
        return len(nodes)


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def only_titles(graph: Graph) -> Graph:
    """Each paper's text is its title, a line break and its abstract."""
    papers = graph.nodes[graph.target]
    titles = replace(papers, text=[text.partition("\n")[0] for text in papers.text])
    return replace(graph, nodes={**graph.nodes, graph.target: titles})


def race(ours: Work, peers: dict[int, Work], rounds: int, clock: Callable[[], float]) -> list[str]:
    """Our median rate, the peer's best with its batch size, and their ratio."""
    rates: dict[int, list[float]] = {}
    for _ in range(rounds):
        for size, work in ({0: ours} | peers).items():
            start = clock()
            rates.setdefault(size, []).append(work() / (clock() - start))
    own = statistics.median(rates.pop(0))
    best, size = max((statistics.median(values), size) for size, values in rates.items())
    return [f"{own:.1f}", f"{best:.1f}", str(size), f"{own / best:.1f}x"]


def main(
    cases: tuple[str, ...] = tuple(CASES),
    rounds: int = 3,
    precision: Literal["auto", "32-true"] = "auto",
    clock: Literal["wall", "cpu"] = "wall",
) -> None:
    """Measure the cases in turn.

    Args:
        rounds: Of training. Embedding the whole graph is long enough to be timed once.
        clock: The process's own time, cpu, suits one thread on a busy machine.
    """
    keep_freed_memory()
    graph, now = datamodules.load("vispubdata"), {"wall": time.perf_counter}.get(clock)
    mixed = precision == "auto" and quickest_dtype(torch.device("cpu")) == torch.bfloat16
    print_header("Case", "A second", "Ours", "Padded", "Its batch", "Ratio")
    for name in cases:
        torch.manual_seed(0)
        contest = Contest(only_titles(graph) if name == "titles" else graph, CASES[name], mixed)
        measure(name, contest, rounds, now or time.process_time)
        del contest


def measure(name: str, contest: Contest, rounds: int, clock: Callable[[], float]) -> None:
    """Print a case's rows. Patton embeds as GraphFormers does, so it is only trained."""
    contest.our_step()
    contest.peer_step(2)
    # Two DistilBERTs with their heads and optimisers leave no room for the peer's largest step.
    sizes = PEER_LINKS[:-1] if contest.mlm else PEER_LINKS
    steps = {size: partial(contest.peer_step, size) for size in sizes}
    print_row([name, "links trained", *race(contest.our_step, steps, rounds, clock)])
    if not contest.mlm:
        contest.task.eval()
        passes = {size: partial(contest.peer_embedding, size) for size in PEER_NODES}
        print_row([name, "nodes embedded", *race(contest.our_embedding, passes, 1, clock)])


if __name__ == "__main__":
    auto_cli(main)
