"""LME-Prop's steps before training: the vocabulary, the anchors, their keywords and the links."""

import numpy as np
from scipy.sparse import csr_array

from zoo.features.account import Laps, share
from zoo.features.featurizer import State
from zoo.features.keywords.featurizer import extraction_notes
from zoo.features.prop.anchors import choose_anchors, describe_anchors
from zoo.features.prop.corpus import Anchors, Corpus
from zoo.features.prop.flat import FlatGraph
from zoo.features.prop.wiring import Wiring, directions_of
from zoo.features.settings import FeatureSettings
from zoo.features.spelling import spellings
from zoo.features.terms import count_terms
from zoo.features.tfidf import fit_tfidf
from zoo.features.vocabulary import recount
from zoo.features.weighting import scale_rows, spread_rows, unit_rows, weigh_counts
from zoo.features.workshop import Workshop
from zoo.graph.rows import filled_rows
from zoo.nn.prop import PropShape

_CSR_ARRAYS = ("data", "indices", "indptr")


def prepare(
    flat: FlatGraph, settings: FeatureSettings, workshop: Workshop
) -> tuple[State, Corpus] | None:
    """Do all that comes before training; None if the texts share no term."""
    laps = Laps(workshop.account, "lme_prop")
    texts = flat.texts[flat.has_text].tolist()
    if (fitted := fit_tfidf(texts, settings)) is None:
        return None
    state, tfidf = fitted
    state["spellings"] = _spell(state["terms"], tfidf, texts)
    tfidf = spread_rows(tfidf, flat.has_text)
    laps.end("vocabulary", f"{len(texts):,} texts, {tfidf.shape[1]:,} terms")

    nodes = choose_anchors(flat, settings)
    state["anchors"] = flat.hashes[nodes]
    laps.end("anchors", describe_anchors(flat, nodes, settings))

    keywords = tfidf[nodes]
    if settings.anchor_terms == "keywords":
        chosen = _ask(flat, nodes, state, settings, workshop)
        # Where no keyword is in the vocabulary, the text's own terms stand in.
        keywords = chosen + scale_rows(keywords, 1.0 - filled_rows(chosen))
        laps.end("keywords", f"{len(nodes):,} texts put to the LLM")
    state |= {f"keywords.{name}": getattr(keywords, name) for name in _CSR_ARRAYS}

    directions = directions_of(flat) if settings.prop_structure else []
    state["directions"] = list(map(list, directions))
    wiring = Wiring.of(flat, directions)
    laps.end("links", f"relations heard, by direction: {len(directions)}")
    anchor_of = flat.find(state["anchors"])
    return state, Corpus(tfidf, Anchors(keywords), anchor_of, wiring, settings.heard_anchors)


def shape_of(state: State, settings: FeatureSettings) -> PropShape:
    """The network for a prepared state."""
    sizes = len(state["terms"]), settings.prop_width, len(state["directions"])
    return PropShape(*sizes, semantic=settings.prop_semantic, gated=settings.prop_gate)


def anchors_of(state: State) -> Anchors:
    """The keywords that a prepared state holds."""
    parts = tuple(state[f"keywords.{name}"] for name in _CSR_ARRAYS)
    keywords = csr_array(parts, (len(state["anchors"]), len(state["terms"])), copy=True)
    keywords.check_format()  # The search trusts the indices, and these may come from a file.
    return Anchors(keywords)


def _ask(
    flat: FlatGraph, nodes: np.ndarray, state: State, settings: FeatureSettings, workshop: Workshop
) -> csr_array:
    """The anchors' keywords, as unit rows in the shared vocabulary."""
    extraction = workshop.extract(flat.texts[nodes].tolist(), settings)
    lists, anchor_of = [*extraction.keywords, []], flat.find(state["anchors"])
    for name, span in flat.spans.items():
        if flat.has_text[span].any():
            workshop.anchor_keywords[name] = [lists[n] for n in anchor_of[span].tolist()]
    counts, terms = count_terms([" ".join(own) for own in extraction.keywords])
    known, notes = recount(counts, terms, state["terms"]), workshop.account.notes
    notes += extraction_notes(extraction, "anchor")
    if lost := round(counts.sum() - known.sum()):
        words = share(lost, round(counts.sum()), "words in the anchors' keywords")
        notes.append(f"{words} are outside the shared vocabulary, and count for nothing.")
    # The texts' IDF, since one from the keywords would tell of those that are held out.
    return unit_rows(known) if settings.raw else weigh_counts(known, state["idf"])


def _spell(terms: list[str], tfidf: csr_array, texts: list[str]) -> list[str]:
    """A word for each term, since a predicted one need not be in the text that it explains."""
    rows = np.zeros(len(terms), np.int64)
    rows[tfidf.indices] = np.arange(len(texts)).repeat(np.diff(tfidf.indptr))
    spelt = spellings([texts[row] for row in np.unique(rows)])
    return [spelt.get(term, term) for term in terms]
