"""What the commands that fit features share: their models, their account and keywords.csv."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from zoo.features import FeatureSettings, Pipeline
from zoo.features.trained import pin_run
from zoo.graph import Graph
from zoo.llm import open_model
from zoo.pretrained import pin
from zoo.storage import write_csv

KEYWORDS_FILE = "keywords.csv"


def uses_llm(features: FeatureSettings) -> bool:
    """Whether the features are made of keywords."""
    spread = "lme_prop" in features.parts and features.anchor_terms == "keywords"
    return spread or not {"keywords", "keywords_dense"}.isdisjoint(features.parts)


def uses_embedder(features: FeatureSettings) -> bool:
    """Whether the features need a sentence-transformers model."""
    return not {"sbert", "keywords_dense", "glance"}.isdisjoint(features.parts)


def with_pinned_models(features: FeatureSettings) -> FeatureSettings:
    """Name the very models that will run, so that a config file means them on any machine."""
    if uses_llm(features):
        features = replace(features, llm=open_model(features.llm).pinned)
    if uses_embedder(features):
        found = pin(features.embedding_model, features.embedding_revision)
        features = replace(features, embedding_model=found.name, embedding_revision=found.revision)
    if "encoder" in features.parts:
        found = pin_run(features.encoder, features.encoder_revision)
        features = replace(features, encoder=found.name, encoder_revision=found.revision)
    return features


def feature_notes(pipeline: Pipeline) -> list[str]:
    """What a user should know of how the features were made."""
    features, notes = pipeline.settings, list(pipeline.account.notes)
    if features.llm.name and not uses_llm(features):
        spread = "lme_prop" in features.parts
        remedy = "--features.anchor_terms keywords" if spread else "--features keywords"
        notes.append(f"The features {features.name} use no LLM. {remedy} would.")
    if features.encoder and "encoder" not in features.parts:
        notes.append(f"The features {features.name} use no trained run. --features encoder would.")
    return notes


def write_keywords(
    keywords: Mapping[str, Sequence[Sequence[str]]], graph: Graph, path: Path
) -> None:
    """One row a node. Ids may recur across types, so several types add a ``type`` column."""
    rows = [
        (node_id, "; ".join(chosen), node_type)
        for node_type, lists in keywords.items()
        for node_id, chosen in zip(graph.nodes[node_type].ids, lists, strict=True)
    ]
    frame = pd.DataFrame(rows, columns=["id", "keywords", "type"])
    write_csv(frame if len(keywords) > 1 else frame.drop(columns="type"), path)
