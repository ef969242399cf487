import numpy as np
import pandas as pd
import pytest

from datamodules import NodeDataModule
from zoo.predictor import Predictor
from zoo.predictor.predictor import MANY_NODES
from zoo.tasks import ClassifierSettings, NodeClassifier


@pytest.mark.parametrize("multilabel", [False, True])
def test_many_ids_in_any_order_and_in_pieces_get_the_whole_graphs_answers(
    make_papers, monkeypatch, multilabel
):
    graph = make_papers(multilabel=multilabel)
    data = NodeDataModule(graph)
    task = NodeClassifier(data.schema, ClassifierSettings(backbone="hgt", hidden_channels=16))
    predictor = Predictor.from_fit(task, data)
    whole = predictor.predict(graph)
    expected = whole.iloc[np.random.default_rng(0).integers(len(whole), size=MANY_NODES)]
    monkeypatch.setattr("zoo.predictor.verdicts.ROWS_AT_ONCE", 100)

    asked = predictor.predict(graph, nodes=expected.id)

    pd.testing.assert_frame_equal(asked, expected.reset_index(drop=True), atol=1e-5)
