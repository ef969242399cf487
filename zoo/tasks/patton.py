"""Patton's pretraining: masked words and masked nodes, in one corrupted pass."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.errors import InputError
from zoo.nn.nested.batches import LinkBatch, RankingBatch
from zoo.nn.nested.network import View
from zoo.nn.nested.patton import Patton, PattonSettings
from zoo.nn.nested.patton_files import read_part
from zoo.nn.nested.pretrained import Start, open_encoder
from zoo.nn.nested.settings import TextSchema, TextSettings
from zoo.nn.scores import ranking_scores
from zoo.tasks.links import LinkPredictor
from zoo.tasks.text_classifier import TextClassifier

SCORED_TEXTS = 192
"""The most texts whose masked words are guessed in an evaluation."""


class PattonPretraining(LinkPredictor):
    """``link_weight * link loss + mlm_weight * MLM``, where only the centres' words are guessed.

    ``joint_mrr``, which selects, is the mean of ``mrr`` and ``word_mrr``, or the one being learnt.
    """

    monitor = "val/joint_mrr"
    network: Patton
    settings: PattonSettings

    def __init__(
        self, schema: TextSchema, settings: TextSettings, start: Start | None = None
    ) -> None:
        if not isinstance(settings, PattonSettings):
            raise InputError(
                f"The task pretrain is Patton's, not {settings.kind}'s. Run recipes.patton, and "
                "give that run to this recipe with --init_from."
            )
        start = start or open_encoder(settings.encoder, settings.revision)
        super().__init__(schema, settings, start)
        if settings.mlm_weight:
            self.network.add_word_head(start)

    def terms(self, batch: LinkBatch) -> dict[str, Tensor]:
        settings, links, words = self.settings, [], []
        for pairs in batch.pairs:
            view = self.view(batch, pairs)
            if settings.mlm_weight:
                vectors, scores, tokens = self.network.masked(view, pairs.nodes, self.new_rng())
                words.append(_word_loss(scores, tokens))
            else:
                vectors = self.network(view, pairs.nodes)
            links.append(self.link_loss(vectors, pairs))
        parts = ("links", settings.link_weight, links), ("words", settings.mlm_weight, words)
        return {name: weight * torch.stack(own).sum() for name, weight, own in parts if weight}

    def evaluate(self, batch: RankingBatch) -> dict[str, Tensor]:
        scores, settings = super().evaluate(batch), self.settings
        learnt, loss = ["mrr"] * bool(settings.link_weight), settings.link_weight * scores["loss"]
        if settings.mlm_weight:
            word_loss, scores["word_mrr"] = self._guess_words(batch)
            learnt, loss = [*learnt, "word_mrr"], loss + settings.mlm_weight * word_loss
        joint = torch.stack([scores[name] for name in learnt]).mean()
        return scores | {"loss": loss, "joint_mrr": joint}

    def _guess_words(self, batch: RankingBatch) -> tuple[Tensor, Tensor]:
        """The loss and the MRR of the right word, under the same masks in every epoch."""
        rng = np.random.default_rng(0)
        asking = np.unique(np.concatenate([ranking.queries for ranking in batch.rankings]))
        nodes = rng.permutation(asking)[:SCORED_TEXTS]
        losses, ranks = [], []
        for chunk in self.network.chunks(batch.graph.texts[nodes]):
            _, scores, tokens = self.network.masked(View(batch.graph), nodes[chunk], rng)
            losses.append(F.cross_entropy(scores, tokens, reduction="none"))
            ranks.append((~(scores < scores.gather(1, tokens[:, None]))).sum(1))
        if not sum(map(len, ranks)):
            raise InputError(
                "The held-out links' texts are too few or too short for any word to be masked. "
                "Raise model.mask_share, or set model.mlm_weight to 0."
            )
        return torch.cat(losses).mean(), ranking_scores(torch.cat(ranks))["mrr"]


class PattonClassifier(TextClassifier):
    """Starts from the classifier.pt of an encoder in Patton's layout, if that has one."""

    def __init__(
        self, schema: TextSchema, settings: TextSettings, start: Start | None = None
    ) -> None:
        start, count = (
            start or open_encoder(settings.encoder, settings.revision),
            len(schema.classes),
        )
        shapes = {"head.weight": (count, start.backbone.width), "head.bias": (count,)}
        head = {} if start.schema else read_part(settings.encoder, "head", shapes)
        if head and (settings.temperature or schema.classes != tuple(map(str, range(count)))):
            raise InputError(
                f"The classifier.pt in {settings.encoder} needs --model.temperature null, and "
                f"classes numbered 0 to {count - 1}. Give those, or move the file away."
            )
        super().__init__(schema, settings, start._replace(weights={**start.weights, **head}))


def _word_loss(scores: Tensor, tokens: Tensor) -> Tensor:
    """A step of short texts may have no masked token, and a mean of none is NaN."""
    return F.cross_entropy(scores, tokens, reduction="sum") / max(1, len(tokens))
