"""What all classifiers share: the loss, the threshold and the scores."""

import torch
import torch.nn.functional as F
from lightning import LightningModule
from torch import Tensor

from zoo.graph import Schema
from zoo.nn.decisions import decide, force_best
from zoo.nn.nested.settings import TextSchema
from zoo.nn.scores import micro_and_macro_f1
from zoo.tasks.threshold import best_threshold


class Labelling(LightningModule):
    """Gives nodes one class each or several, from logits that a subclass computes."""

    schema: Schema | TextSchema
    labels_never_empty: Tensor
    threshold: Tensor
    """The logit above which a multi-label node gets a class."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("labels_never_empty", torch.tensor(True))
        self.register_buffer("threshold", torch.zeros(()))
        self._scored: list[tuple[Tensor, Tensor]] = []

    @property
    def is_distributed(self) -> bool:
        return self._trainer is not None and self.trainer.world_size > 1

    def agree_on(self, *estimates: Tensor) -> None:
        """Give these tensors the first rank's values on every rank."""
        if self.is_distributed:
            for estimate in estimates:
                torch.distributed.broadcast(estimate.detach(), 0)

    def decide(self, logits: Tensor) -> Tensor:
        """A class per node, or 0/1 flags: at least one, if every training node had one."""
        return decide(logits, self.schema.multilabel, self.threshold, self.labels_never_empty)

    @property
    def validating_a_fit(self) -> bool:
        """Whether validation may choose settings, as it may not once training is over."""
        return self.trainer.state.fn == "fit" and not self.trainer.sanity_checking

    def node_losses(self, logits: Tensor, labels: Tensor | None) -> Tensor:
        """Each node's cross-entropy."""
        assert labels is not None
        if not self.schema.multilabel:
            return F.cross_entropy(logits, labels, reduction="none")
        # Summed over the classes, or with many of them the other losses would drown it.
        flags = labels.to(logits.dtype)
        return F.binary_cross_entropy_with_logits(logits, flags, reduction="none").sum(1)

    def balanced_loss(
        self,
        logits: Tensor,
        labels: Tensor | None,
        counts: Tensor | None,
        steps: float,
        balance: float,
    ) -> Tensor:
        """The training loss, in which a node weighs its class's size to the power ``-balance``.

        Its mean over the ``steps`` of a pass is the loss of all training nodes in one.

        Args:
            counts: The classes' sizes in training; by default, in these labels.
        """
        losses = self.node_losses(logits, labels)
        if labels is None or self.schema.multilabel:
            return losses.mean()
        counts = labels.bincount() if counts is None else counts.to(losses.device)
        weights = counts.clamp_min(1).float() ** -balance
        per_batch = (weights * counts).sum() / steps
        return (weights[labels] * losses).sum() / per_batch

    def collect(self, logits: Tensor, labels: Tensor | None) -> None:
        """Keep a validation or test batch's results for scoring."""
        assert labels is not None
        self._scored.append((logits, labels))

    def on_validation_start(self) -> None:
        self._scored.clear()

    def on_test_start(self) -> None:
        self._scored.clear()

    def on_validation_epoch_end(self) -> None:
        self._score("val")

    def on_test_epoch_end(self) -> None:
        self._score("test")

    def _score(self, stage: str) -> None:
        """Score all batches together, since neither macro-F1 nor the threshold is a mean."""
        if not self._scored:
            return
        logits, labels = map(torch.cat, zip(*self._scored, strict=True))
        self._scored.clear()
        if self.schema.multilabel and self.validating_a_fit:
            self.threshold.copy_(
                best_threshold(force_best(logits, self.labels_never_empty), labels)
            )
            self.agree_on(self.threshold)
        scores = {"loss": self.node_losses(logits.float(), labels).mean()}
        answers = self.decide(logits)
        scores |= micro_and_macro_f1(answers, labels, len(self.schema.classes))
        if official := getattr(getattr(self.trainer, "datamodule", None), "official_scores", None):
            scores |= official(answers, labels)
        # Every rank scores all nodes. Taking the same one's results makes them stop together.
        named = {f"{stage}/{name}": value for name, value in scores.items()}
        self.log_dict(named, sync_dist=True, reduce_fx="max")
