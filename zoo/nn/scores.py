"""The scores of a classification, apart from the tasks so that predicting needs no Lightning."""

from typing import Final

from torch import Tensor
from torchmetrics.functional import f1_score


def micro_and_macro_f1(answers: Tensor, truth: Tensor, num_classes: int) -> dict[str, Tensor]:
    """Score class numbers ``[n]``, or 0/1 flags ``[n, classes]``."""
    kind: Final = "multilabel" if truth.ndim == 2 else "multiclass"
    return {
        f"{average}_f1": f1_score(
            answers,
            truth,
            kind,
            num_classes=num_classes,
            num_labels=num_classes,
            average=average,
            validate_args=False,  # Its checks cost as much as the score, and wait for a GPU.
        )
        for average in ("micro", "macro")
    }


def ranking_scores(ranks: Tensor) -> dict[str, Tensor]:
    """Score the true answers' ranks, counted from 1."""
    ranks = ranks.float()
    gains = {"prec_at_1": (ranks == 1).float(), "mrr": 1 / ranks, "ndcg": 1 / (1 + ranks).log2()}
    return {name: gain.mean() for name, gain in gains.items()}


def retrieval_scores(scores: Tensor, right: Tensor, depths: tuple[int, ...]) -> dict[str, Tensor]:
    """Each row's scores, where one or more answers are right. A tie counts against those."""
    wrong_first = right.byte().argsort(dim=1, stable=True)
    order = scores.gather(1, wrong_first).argsort(dim=1, descending=True, stable=True)
    hits, counts = right.gather(1, wrong_first.gather(1, order)).float(), right.sum(1)
    gains = 1 / (1 + hits.new_ones(hits.shape[1]).cumsum(0)).log2()
    return {
        "prec_at_1": hits[:, 0],
        "mrr": 1 / (1 + hits.argmax(1)),
        "ndcg": (hits * gains).sum(1) / gains.cumsum(0)[counts - 1],
    } | {f"recall_at_{depth}": hits[:, :depth].sum(1) / counts for depth in depths}
