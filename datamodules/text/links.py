"""The LightningDataModule of link prediction."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from lightning import LightningDataModule

from datamodules.loaders import OneBatch
from datamodules.loading import load
from datamodules.splits import SplitName
from datamodules.text.derived import derived_links
from datamodules.text.edges import with_positive
from datamodules.text.holdout import (
    TEST,
    TRAIN,
    VAL,
    Holdout,
    can_probe,
    require_every_part,
    without,
)
from datamodules.text.ranking import draw_candidates
from datamodules.text.relations import Choice, between_texts, distinct_links, named
from datamodules.text.schema import schema_of
from datamodules.text.settings import StepSettings, TaskSettings
from datamodules.text.steps import Steps
from datamodules.text.walks import walk_order
from zoo.graph import Graph, Relation
from zoo.graph.learnt import Learnt
from zoo.graph.partners import Partners, memberships
from zoo.graph.textual import PairSet, TextGraph
from zoo.nn.nested.batches import LinkBatch, Pairs, Probe, Ranking, RankingBatch

NO_NODES, NO_LINKS = np.empty(0, np.int64), np.empty((2, 0), np.int64)
MOST_PROBED = 5000
"""Labelled nodes on each side of a probe's split."""


class LinkDataModule(LightningDataModule):
    """A graph's links, split 80/10/10 by their ends. No stage can follow a held-out one.

    Args:
        data: A graph, or a name or path for ``load``.
        choose: Gives the relations to learn if the task names none.
        earlier: What the weights to start from have learnt, none of which is held out.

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
        earlier: Learnt | None = None,
    ) -> None:
        super().__init__()
        self._given = graph = data if isinstance(data, Graph) else load(data)
        self.task, self.batches = task or TaskSettings(), batches or StepSettings()
        self.split_name, self.seed, self._choose = split, seed, choose
        self.earlier = earlier = earlier or Learnt()
        relations = named(graph, self.task.relations) if self.task.relations else choose(graph)
        if self.task.positive:
            graph = with_positive(graph, self.task.positive)
        self.graph = graph
        target, self.whole = relations[0].source, TextGraph(graph)

        # Of another seed's held-out links, most would be known already.
        split_seed = 0 if len(earlier.links) else seed
        self._holdout = holdout = Holdout(
            self.whole, split, split_seed, self.task.unseen_share, earlier
        )
        # Vectors that labels have shaped would pass a probe by heart.
        self._probes_labels = self.task.probes and not len(earlier.labelled)
        # Keeping nodes out would take links from a given test set.
        given = any(holdout.follows(graph.edges.get(each)) for each in relations)
        self.unseen = holdout.unseen(target) if self._probes_labels and not given else NO_NODES
        self._divide(relations)
        self.training = TextGraph(without(self.whole, self.held_out, self.unseen))
        self._known = [self._partners(number, TRAIN) for number in range(len(relations))]
        self._types = np.repeat(np.arange(len(graph.nodes)), list(map(len, graph.nodes.values())))
        self.schema = schema_of(
            self.training, target, self.training.ends, predicted=tuple(relations)
        )

    def _divide(self, relations: list[Relation]) -> None:
        """Set ``links`` and ``held_out``. A derived relation comes from the edges that are left."""
        holdout, edges = self._holdout, self.graph.edges
        ends = {r: self.whole.numbered(r, edges[r].index) for r in relations if r in edges}
        parts = {r: holdout.parts(ends[r], edges[r]) for r in ends}

        def held_out() -> PairSet:
            return PairSet(np.hstack([NO_LINKS, *(ends[r][:, parts[r] != TRAIN] for r in ends)]))

        self._shared: dict[int, Partners] = {}
        self._behind = [NO_LINKS]
        for number, relation in enumerate(relations):
            if relation not in edges:
                shared = self._memberships(relation, held_out())
                self._behind.append(shared)
                self._shared[number] = Partners.sharing(shared, len(self.whole))
                ends[relation] = derived_links(shared, self.whole.hashes)
                parts[relation] = holdout.parts(ends[relation])

        self.held_out, self.links = held_out(), []
        for relation in relations:
            kept = distinct_links(ends[relation])
            kept = kept[~np.isin(ends[relation][:, kept], self.unseen).any(0)]
            own = [ends[relation][:, kept[parts[relation][kept] == n]] for n in (TRAIN, VAL, TEST)]
            # A given split of one relation may hold out another's link.
            own[TRAIN] = own[TRAIN][:, ~self.held_out.holds(*own[TRAIN])]
            learnt = bool(self.earlier.knows_links(self.whole, own[TRAIN]).any())
            require_every_part(relation, own, learnt=learnt)
            self.links.append(own)

    def _memberships(self, relation: Relation, held_out: PairSet) -> np.ndarray:
        shared = memberships(TextGraph(without(self.whole, held_out, self.unseen)), relation)
        # An edge within the type may itself join a pair that a derived relation holds out.
        within = np.isin(shared[1], self.whole.numbers(relation.source))
        return shared[:, ~within | (self._holdout.parts(shared) == TRAIN)]

    def _partners(self, relation: int, part: int) -> Partners:
        """The links that are known up to some part. All pairs count that share a neighbour."""
        listed = np.hstack(self.links[relation][: part + 1])
        return self._shared.get(relation) or Partners.linked(listed, len(self.whole))

    def with_seed(self, seed: int) -> Self:
        return type(self)(
            self._given,
            self.task,
            self.batches,
            self.split_name,
            seed,
            self._choose,
            self.earlier,
        )

    @property
    def learnt(self) -> Learnt:
        """After a fit on this data. A derived relation gives away the edges behind it."""
        links = [own[TRAIN] for own in self.links]
        learnt = self.earlier.with_links(self.whole, np.hstack([*links, *self._behind]))
        return replace(learnt, saw_labels=True) if self.task.positive else learnt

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
        lines = {"links": "; ".join(counts)}
        if self._shared:
            lines["derived"] = (
                "these links follow from training edges, which a model that hears neighbours reads"
            )
        if self.graph.nodes[self.schema.target].split and not self.has_own_split:
            lines["split"] = "the links are split at random; the nodes' split serves the probes"
        if len(self.unseen):
            lines["unseen"] = (
                f"{len(self.unseen):,} labelled nodes are kept out, to score inductive use; "
                "--task.unseen_share 0 learns from them too"
            )
        return lines

    def train_dataloader(self) -> Steps[LinkBatch]:
        learnt = [self._shots(own[TRAIN]) for own in self.links]

        def shuffle(relation: int, rng: np.random.Generator) -> np.ndarray:
            return walk_order(learnt[relation], self.batches.walk_length, rng)

        def make(rows: list[np.ndarray]) -> LinkBatch:
            pairs = [self._pairs(n, learnt[n][:, own]) for n, own in enumerate(rows)]
            return LinkBatch(self.training, pairs)

        sizes = [links.shape[1] for links in learnt]
        return Steps(sizes, make, self.batches, self.seed, self.trainer, shuffle)

    def val_dataloader(self) -> OneBatch:
        return OneBatch(self.rankings(VAL, self.task.val_queries))

    def test_dataloader(self) -> OneBatch:
        return OneBatch(self.rankings(TEST, self.task.test_queries))

    def rankings(self, part: int, most: int) -> RankingBatch:
        """Some held-out links among their rivals. Validation knows nothing of the test links."""
        rankings, probes = [], part == TEST and self.task.probes
        for number, (relation, own) in enumerate(
            zip(self.schema.predicted, self.links, strict=True)
        ):
            rng = np.random.default_rng([self.seed, part])
            links = own[part][:, rng.permutation(own[part].shape[1])[:most]]
            known = self._partners(number, part)
            others = np.setdiff1d(self.whole.numbers(relation.target), self.unseen)
            candidates = draw_candidates(links, others, known, self.task.candidates, rng)
            rankings.append(
                Ranking(number, links[0], candidates, others if probes else None, known)
            )
        return RankingBatch(self.training, rankings, self._probe() if probes else None)

    def _probe(self) -> Probe | None:
        """The nodes' own split stands, as for links. Otherwise a fifth of them test."""
        nodes, numbers = (
            self.graph.nodes[self.schema.target],
            self.whole.numbers(self.schema.target),
        )
        if not (self._probes_labels and can_probe(nodes.labels)):
            return None
        seen = np.setdiff1d(numbers[nodes.labels.labelled], self.unseen)
        seen = np.random.default_rng(self.seed).permutation(seen)
        tests = np.arange(len(seen)) < len(seen) // 5
        if nodes.split and self.split_name in ("auto", "published"):
            tests = np.isin(seen, numbers[nodes.split.test])
        if tests.all() or not tests.any():
            return None
        grown = TextGraph(without(self.whole, self.held_out, NO_NODES))
        return Probe(seen[~tests][:MOST_PROBED], seen[tests][:MOST_PROBED], self.unseen, grown)

    def _shots(self, links: np.ndarray) -> np.ndarray:
        """The training links that are learnt. The others are still there to be followed."""
        if self.task.shots is None:
            return links
        return links[
            :, np.random.default_rng(self.seed).permutation(links.shape[1])[: self.task.shots]
        ]

    def _pairs(self, relation: int, links: np.ndarray) -> Pairs:
        nodes, ends = np.unique(links, return_inverse=True)
        asking, alike = links[:, :, None], self._types[links[::-1], None] == self._types[nodes]
        known = self._known[relation].among(links.ravel(), nodes).reshape(alike.shape)
        return Pairs(relation, nodes, ends, alike & (asking != nodes) & ~known)
