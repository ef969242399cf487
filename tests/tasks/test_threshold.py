import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

from datamodules import NodeDataModule
from zoo.predictor import Predictor
from zoo.tasks import NodeClassifier
from zoo.tasks.threshold import best_threshold
from zoo.training import TrainerSettings, fit


@pytest.mark.parametrize("seed", range(10))
def test_no_other_cut_gives_a_better_micro_f1(seed):
    torch.manual_seed(seed)
    logits = (torch.randn(20, 4) - 1.5).round(decimals=1)
    flags = torch.bernoulli(logits.sigmoid()).long()

    def score(cut):
        return f1_score(flags, logits > cut, average="micro", zero_division=0)

    best = max(map(score, logits.unique() - 0.05))
    assert score(best_threshold(logits, flags)) == pytest.approx(best)


def test_the_predictor_names_the_labels_that_the_fit_scored(make_papers):
    graph = make_papers(multilabel=True, papers=300)
    data = NodeDataModule(graph)
    torch.manual_seed(0)
    task = NodeClassifier(data.schema, {"hidden_channels": 8})
    result = fit(task, data, TrainerSettings(max_epochs=4, accelerator="cpu"))

    predictor = Predictor.from_fit(task, data)

    scores, test = predictor.scores(graph), data.split.test
    named = predictor.decide(scores).to_numpy()[test]
    truth = graph.nodes["paper"].labels.values[test]
    assert f1_score(truth, named, average="micro") == pytest.approx(result.test["micro_f1"])
    assert result.test["micro_f1"] > f1_score(truth, np.array(scores)[test] > 0.5, average="micro")
