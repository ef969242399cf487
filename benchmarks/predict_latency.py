"""How long a warm prediction for one new row takes on a large table.

python -m benchmarks.predict_latency "$TAGZOO_DATA/acl-anthology/papers.parquet"
"""

import argparse
import tempfile
from functools import partial

import numpy as np
import torch

import datamodules
import zoo
from benchmarks.comparison import print_header, print_row
from benchmarks.harness import seconds
from datamodules import NodeDataModule
from zoo.graph.tables import TableSettings
from zoo.predictor import Predictor
from zoo.tasks import SSDA, NodeClassifier
from zoo.training import TrainerSettings, fit

TABLE = TableSettings(id="id", text=("title", "abstract"), label="venue", links=("authors",))
TASKS = {"classify": NodeClassifier, "ssda_gat": SSDA}


def main() -> None:
    """Fit each default model for an epoch, load its checkpoint, and time single new rows."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the ACL Anthology's papers.parquet")
    parser.add_argument("--rows", type=int, default=200)
    args = parser.parse_args()

    graph = datamodules.load(args.path, TABLE)
    data = NodeDataModule(graph)
    # Real papers under new ids, each with one more author whom nobody knows.
    rows = datamodules.read_rows(args.path, graph.layout).sample(args.rows + 1, random_state=0)
    rows = rows.assign(id="new " + rows["id"], authors=rows["authors"] + "; Unseen Author")
    first, *others = (rows[place : place + 1] for place in range(len(rows)))

    print_header("Recipe", "First call, s", "Explained", "Median, ms", "95%, ms", "Slowest, ms")
    for name, kind in TASKS.items():
        torch.manual_seed(0)
        task = kind(data.schema)
        fit(task, data, TrainerSettings(max_epochs=1), test=False)
        with tempfile.TemporaryDirectory() as folder:
            Predictor.from_fit(task, data).save(folder)
            predictor = zoo.load(folder)
        for explain in (False, True):
            predict = partial(predictor.predict, graph, explain=explain)
            cold = seconds(partial(predict, new=first))
            warm = [1000 * seconds(partial(predict, new=row)) for row in others]
            shown = (f"{value:.0f}" for value in np.percentile(warm, [50, 95, 100]))
            print_row([name, f"{cold:.1f}", "yes" if explain else "no", *shown])


if __name__ == "__main__":
    main()
