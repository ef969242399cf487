"""The LightningDataModule of link prediction."""

from pathlib import Path
from typing import Self

import numpy as np
from lightning import LightningDataModule

from datamodules.loaders import OneBatch
from datamodules.loading import load
from datamodules.splits import SplitName
from datamodules.text.holdout import TEST, TRAIN, UNSEEN, VAL, Holdout, require_every_part, without
from datamodules.text.ranking import draw_candidates
from datamodules.text.relations import Choice, between_texts, named, with_text
from datamodules.text.settings import StepSettings, TaskSettings
from datamodules.text.steps import Steps
from datamodules.text.walks import walk_order
from zoo.graph import Graph
from zoo.graph.textual import PairSet, TextGraph
from zoo.nn.nested.batches import LinkBatch, Pairs, Ranking, RankingBatch
from zoo.nn.nested.settings import TextSchema


class LinkDataModule(LightningDataModule):
    """A graph's links, split 80/10/10 by their ends. No stage can follow a held-out one.

    Args:
        data: A graph, or a name or path for ``load``.
        choose: Gives the relations to learn if the task names none.
        split_seed: Keeps the split the same for every seed.

    Attributes:
        whole: The graph with all its edges.
        training: The same nodes, without the held-out links and the unseen nodes' edges.
        links: For each relation of ``schema.predicted``, the distinct links ``[2, n]`` by part.
    """

    def __init__(
        self,
        data: Graph | str | Path,
        task: TaskSettings | None = None,
        batches: StepSettings | None = None,
        split: SplitName = "auto",
        seed: int = 0,
        choose: Choice = between_texts,
        split_seed: int | None = None,
    ) -> None:
        super().__init__()
        self.graph = graph = data if isinstance(data, Graph) else load(data)
        self.task, self.batches = task or TaskSettings(), batches or StepSettings()
        self.split_name, self.seed, self._choose, self._split_seed = split, seed, choose, split_seed
        relations = named(graph, self.task.relations) if self.task.relations else choose(graph)
        target, self.whole = relations[0].source, TextGraph(graph)

        holdout = Holdout(
            self.whole, split, seed if split_seed is None else split_seed, self.task.unseen_share
        )
        self.unseen = holdout.unseen(target)
        self.links, held_out, sizes = [], [], {}
        for relation in relations:
            ends = self.whole.numbered(relation, graph.edges[relation].index)
            parts = holdout.parts(ends, graph.edges[relation])
            held_out.append(ends[:, parts != TRAIN])
            parts[np.isin(ends, self.unseen).any(0)] = UNSEEN
            kept = np.sort(np.unique(np.sort(ends, axis=0), axis=1, return_index=True)[1])
            kept = kept[ends[0, kept] != ends[1, kept]]
            sizes[relation] = parts[kept]
            self.links.append([ends[:, kept[parts[kept] == part]] for part in (TRAIN, VAL, TEST)])
        self.held_out = PairSet(np.concatenate(held_out, axis=1))
        for own in self.links:  # A given split of one relation may hold out another's link.
            own[TRAIN] = own[TRAIN][:, ~self.held_out.holds(*own[TRAIN])]
        require_every_part(sizes)
        self.training = TextGraph(without(self.whole, self.held_out, self.unseen))
        self._known = [PairSet(own[TRAIN]) for own in self.links]
        self._types = np.repeat(np.arange(len(graph.nodes)), list(map(len, graph.nodes.values())))
        written = with_text(graph)
        self.schema = TextSchema(
            node_types=tuple(dict.fromkeys([target, *graph.nodes])),
            textless=tuple(name for name in graph.nodes if name not in written),
            predicted=tuple(relations),
            seen=np.sort(self.whole.hashes[np.unique(self.training.ends)]),
        )

    def with_seed(self, seed: int) -> Self:
        return type(self)(
            self.graph,
            self.task,
            self.batches,
            self.split_name,
            seed,
            self._choose,
            self._split_seed,
        )

    @property
    def has_own_split(self) -> bool:
        """Whether the split ``auto`` gives every seed the same test links."""
        return all(
            getattr(self.graph.edges.get(each), "split", None) for each in self.schema.predicted
        )

    @property
    def summary(self) -> dict[str, str]:
        """What there is to learn from, in titled lines."""
        counts = [
            f"{relation.name}: {train.shape[1]:,} train, {val.shape[1]:,} val, "
            f"{test.shape[1]:,} test"
            for relation, (train, val, test) in zip(self.schema.predicted, self.links, strict=True)
        ]
        unseen = f"{len(self.unseen):,} labelled nodes are kept out, to score inductive use"
        return {"links": "; ".join(counts)} | ({"unseen": unseen} if len(self.unseen) else {})

    def train_dataloader(self) -> Steps[LinkBatch]:
        def shuffle(relation: int, rng: np.random.Generator) -> np.ndarray:
            return walk_order(self.links[relation][TRAIN], self.batches.walk_length, rng)

        def make(rows: list[np.ndarray]) -> LinkBatch:
            return LinkBatch(self.training, [self._pairs(*each) for each in enumerate(rows)])

        sizes = [own[TRAIN].shape[1] for own in self.links]
        return Steps(sizes, make, self.batches, self.seed, self.trainer, shuffle)

    def val_dataloader(self) -> OneBatch:
        return OneBatch(self.rankings(VAL, self.task.val_queries))

    def test_dataloader(self) -> OneBatch:
        return OneBatch(self.rankings(TEST, self.task.test_queries))

    def rankings(self, part: int, most: int) -> RankingBatch:
        """Some held-out links among their rivals. Validation knows nothing of the test links."""
        rankings = []
        for number, (relation, own) in enumerate(
            zip(self.schema.predicted, self.links, strict=True)
        ):
            rng = np.random.default_rng([self.seed, part])
            links = own[part][:, rng.permutation(own[part].shape[1])[:most]]
            known = PairSet(np.concatenate(own[: part + 1], axis=1))
            others = np.setdiff1d(self.whole.numbers(relation.target), self.unseen)
            candidates = draw_candidates(links, others, known, self.task.candidates, rng)
            rankings.append(Ranking(number, links[0], candidates))
        return RankingBatch(self.training, rankings)

    def _pairs(self, relation: int, rows: np.ndarray) -> Pairs:
        links = self.links[relation][TRAIN][:, rows]
        nodes, ends = np.unique(links, return_inverse=True)
        asking, alike = links[:, :, None], self._types[links[::-1], None] == self._types[nodes]
        rivals = alike & (asking != nodes) & ~self._known[relation].holds(asking, nodes)
        return Pairs(relation, nodes, ends, rivals)
