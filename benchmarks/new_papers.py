"""Train on the VIS papers up to 2013 and predict the later ones, through the commands.

    python -m benchmarks.new_papers

The baseline is TF-IDF with logistic regression, tuned on the run's validation papers.
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import pandas as pd
from jsonargparse import auto_cli
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from benchmarks.comparison import print_header, print_row
from datamodules import DATASETS
from datamodules.downloads import fetch

ID, TEXT, LABEL = "Paper DOI", ["Paper Title", "Abstract"], "Conference"
FLAGS = [
    *("--id", ID, "--text", *TEXT, "--label", LABEL),
    *("--links", "Deduped author names", "References:self", "--label-map", "SciVis=Vis"),
]


def main(recipes: tuple[str, ...] = ("ssda_gat",), last_year: int = 2013) -> None:
    """Print the scores on the later papers, in percent. Fails unless each recipe beats TF-IDF."""
    papers = read(fetch(DATASETS["vispubdata"].graph.files[0]))
    is_old = papers["Year"].astype(int) <= last_year
    truth = labels(papers[~is_old]).loc[lambda label: label != ""]
    print(f"{is_old.sum():,} papers up to {last_year}, {len(truth):,} labelled later ones\n")
    print_header("Model", "Micro-F1", "Macro-F1", "Seconds to train", "Seconds to predict")

    def report(name: str, answers: pd.Series, *seconds: float) -> float:
        scores = [f1_score(truth, answers[truth.index], average=a) for a in ("micro", "macro")]
        timings = [f"{each:.1f}" for each in seconds] or ["", ""]
        print_row([name, *(f"{100 * score:.1f}" for score in scores), *timings])
        return scores[0]

    with tempfile.TemporaryDirectory() as scratch:
        old, new = Path(scratch, "old.csv"), Path(scratch, "new.csv")
        papers[is_old].to_csv(old, index=False)
        papers[~is_old].assign(**{LABEL: ""}).to_csv(new, index=False)
        ours = []
        for recipe in recipes:
            run, out = Path(scratch, recipe), Path(scratch, f"{recipe}.csv")
            fitting = command(recipe, "--data", old, *FLAGS, "--out", run, "--report", "false")
            predicting = command("predict", run, "--new", new, "--out", out)
            ours.append(report(f"`{recipe}`", read(out, "id")["label"], fitting, predicting))
        split = read(run / "predictions.csv", "id")["split"]

    train, val = (papers.loc[split.index[split == part]] for part in ("train", "val"))
    everything = papers.loc[split.index[split != ""]]
    settings = tuned(train, val)
    baselines = [
        report(f"TF-IDF, logistic regression, {name}", fitted(rows, papers[~is_old], *settings))
        for name, rows in (("the same training papers", train), ("all earlier papers", everything))
    ]
    report("Majority class", pd.Series(labels(train).mode()[0], truth.index))
    if min(ours) <= max(baselines):
        sys.exit("A recipe did not beat TF-IDF with logistic regression.")


def command(name: str, *flags: object) -> float:
    """Run a command in a fresh process with an empty cache, and return its seconds."""
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", f"recipes.{name}", *map(str, flags)],
            env=os.environ | {"TAGZOO_CACHE": cache},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return time.perf_counter() - start


def tuned(train: pd.DataFrame, val: pd.DataFrame) -> tuple[float, str | None]:
    """The C and the class weighting that are most accurate on the validation papers."""
    grid = product((1.0, 10.0, 100.0, 1000.0), (None, "balanced"))
    return max(grid, key=lambda settings: (fitted(train, val, *settings) == labels(val)).mean())


def fitted(train: pd.DataFrame, asked: pd.DataFrame, c: float, weights: str | None) -> pd.Series:
    """The baseline's answers for some papers."""
    words = TfidfVectorizer(sublinear_tf=True, min_df=2, stop_words="english")
    known, unknown = (rows[TEXT].agg(" ".join, axis=1) for rows in (train, asked))
    model = LogisticRegression(C=c, class_weight=weights, max_iter=1000)
    model.fit(words.fit_transform(known), labels(train))
    return pd.Series(model.predict(words.transform(unknown)), asked.index)


def labels(papers: pd.DataFrame) -> pd.Series:
    """Each paper's conference, with the renamed one under its old name."""
    return papers[LABEL].replace("SciVis", "Vis")


def read(path: Path, index: str = ID) -> pd.DataFrame:
    """A CSV file as strings."""
    return pd.read_csv(path, dtype=str, keep_default_na=False).set_index(index, drop=False)


if __name__ == "__main__":
    auto_cli(main)
