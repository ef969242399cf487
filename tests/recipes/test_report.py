import re
from base64 import b64encode
from dataclasses import dataclass, field, replace
from hashlib import sha256
from html.parser import HTMLParser

import numpy as np
import pytest
from rich.console import Console
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, f1_score
from sklearn.multiclass import OneVsRestClassifier

import zoo
from datamodules import NodeDataModule
from recipes import classify, lme_gcn, ssda_gcn
from recipes.core import configure, main, run
from recipes.core.report import text_only_scores, write_report
from recipes.core.report.tally import Tally, as_flags
from recipes.core.results import majority_scores
from recipes.core.scoring import f1_scores
from zoo.features import FeatureSettings
from zoo.graph import Edges, Graph, Labels, Nodes, Relation

SHORT_MARKUP = "\"'><img src=x>&lt;{{7}}"  # Fits where names are clipped.
MARKUP = f"{SHORT_MARKUP}</title><script>"


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def all(self, tag=None, kind=None):
        found = []
        for child in self.children:
            if isinstance(child, Element):
                kinds = child.attributes.get("class", "").split()
                if tag in (None, child.tag) and kind in (None, *kinds):
                    found.append(child)
                found += child.all(tag, kind)
        return found

    def rows(self, kind):
        bodies = [body for table in self.all("table", kind) for body in table.all("tbody")]
        return [row.all("td") for body in bodies for row in body.all("tr")]


class Page(HTMLParser):
    """A report as a tree. Every element must be closed, in order."""

    def __init__(self, path):
        super().__init__()
        self.root = Element("root", {})
        self._open = [self.root]
        self.feed(path.read_text("utf-8"))
        assert self._open == [self.root]
        self.sections = {s.attributes["id"]: s for s in self.root.all("section")}

    def handle_starttag(self, tag, attrs):
        element = Element(tag, dict(attrs))
        self._open[-1].children.append(element)
        if tag != "meta":
            self._open.append(element)

    def handle_endtag(self, tag):
        assert self._open.pop().tag == tag

    def handle_data(self, data):
        self._open[-1].children.append(data)


def topics(size=150, classes=3, *, multilabel=False, prefix=""):
    """Papers whose texts and citations hint at their topics, weakly enough to leave mistakes."""
    rng = np.random.default_rng(0)
    topic = np.arange(size) % classes
    other = rng.integers(classes, size=size)
    hinted = np.where(rng.random((size, 6)) < 0.5, topic[:, None], other[:, None])
    words = 8 * hinted + rng.integers(8, size=hinted.shape)
    texts = [prefix + " ".join(f"word{word}x" for word in row) for row in words]
    values = topic
    if multilabel:
        values = np.eye(classes, dtype=np.int64)[topic]
        values[::2] |= np.eye(classes, dtype=np.int64)[other[::2]]
    labels = Labels(tuple(f"{prefix}topic {n}" for n in range(classes)), values)
    paper = f"{prefix}paper"
    alike = (np.arange(size) + classes * rng.integers(1, 5, size=size)) % size
    cited = np.where(rng.random(size) < 0.6, alike, rng.integers(size, size=size))
    return Graph(
        {paper: Nodes([f"{prefix}p{n}" for n in range(size)], texts, labels=labels)},
        {Relation(paper, f"{prefix}cites", paper): Edges(np.stack([np.arange(size), cited]))},
    )


def with_papers(graph, **changes):
    return replace(graph, nodes=graph.nodes | {"paper": replace(graph.nodes["paper"], **changes)})


def fitted(graph, recipe=classify.recipe, **overrides):
    overrides = {"trainer.max_epochs": 12} | overrides
    result = run(recipe, overrides, graph=graph, console=Console(quiet=True))
    return result, Page(result.folder / "report.html")


def percent(share):
    return f"{100 * share:.1f}%"


def baseline(graph, features="auto", **overrides):
    data = NodeDataModule(graph, features)
    return text_only_scores(configure(classify.recipe, overrides), data), data


def test_the_baseline_reads_plain_tfidf_where_features_have_heard_the_neighbours():
    spread = FeatureSettings("lme_prop", anchor_terms="tfidf", prop_epochs=1)

    (scores, data), (plain_scores, plain) = baseline(topics(), spread), baseline(topics(), "tfidf")

    assert data.graph.nodes["paper"].x.nnz > plain.graph.nodes["paper"].x.nnz
    assert scores == plain_scores


def test_the_page_loads_nothing_and_its_policy_admits_only_its_own_style():
    _, page = fitted(topics(), ssda_gcn.recipe)

    assert list(page.sections) == [
        *("scores", "data", "features", "training", "classes", "embeddings", "mistakes", "links"),
        "settings",
    ]
    [style] = page.root.all("style")
    [policy] = [
        m.attributes["content"] for m in page.root.all("meta") if "http-equiv" in m.attributes
    ]
    digest = b64encode(sha256(style.text.encode()).digest()).decode()
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert not re.search(r"url\(|@import", style.text)
    elements = page.root.all()
    anchors = {f"#{e.attributes['id']}" for e in elements if "id" in e.attributes}
    assert {e.attributes["href"] for e in elements if "href" in e.attributes} <= anchors
    assert not {"src", "style"} & {name for e in elements for name in e.attributes}
    assert "Reconstruction loss" in page.sections["training"].text


@pytest.mark.parametrize("multilabel", [False, True])
def test_users_markup_stays_text_in_every_section(tmp_path, multilabel):
    graph = topics(multilabel=multilabel, prefix=SHORT_MARKUP)
    result, _ = fitted(graph, ssda_gcn.recipe)
    path = tmp_path / "again.html"

    write_report(
        path,
        result=replace(result, data=f"folder/{SHORT_MARKUP}"),
        settings=configure(ssda_gcn.recipe, {"data": MARKUP}),
        graph=graph,
        split=NodeDataModule(graph).split,
        predictor=zoo.load(result.folder),
        findings=[MARKUP, "null\0 lone\ud800 reversed\u202e"],
    )

    page = Page(path)
    assert not page.root.all("img") + page.root.all("script")
    assert not [e for e in page.root.all() if "src" in e.attributes]
    for name in ("data", "classes", "embeddings", "mistakes", "links"):
        assert SHORT_MARKUP in page.sections[name].text
    for heading in (page.root.all("title")[0], page.root.all("h1")[0]):
        assert f"on {SHORT_MARKUP}" in heading.text
    assert MARKUP in page.sections["settings"].text
    findings = [item.text for item in page.root.all("aside")[0].all("li")]
    assert findings == [MARKUP, "null\ufffd lone\ufffd reversed\ufffd"]


def test_markup_in_a_tables_column_names_stays_text(tmp_path):
    column = "<img src=x>"
    rows = [f"p{n},shared word{n % 2}x,class{n % 2},person{n % 7}" for n in range(40)]
    (tmp_path / "t.csv").write_text("\n".join([f"id,<script>,label,{column}", *rows]))
    flags = ["--id", "id", "--text", "<script>", "--label", "label", "--links", column]

    main(classify.recipe, ["--data", "t.csv", *flags, "--trainer.max_epochs", "2", "--out", "o"])

    page = Page(tmp_path / "o" / "report.html")
    assert not page.root.all("img") + page.root.all("script")
    assert column in page.sections["data"].text
    assert "<script>" in page.sections["settings"].text


def test_the_figures_are_those_of_the_saved_model():
    graph = topics(300)
    result, page = fitted(graph, seeds=2)
    papers, test = graph.nodes["paper"], NodeDataModule(graph).split.test
    answers = zoo.load(result.folder).predict(graph).iloc[test]
    truth = np.array(papers.labels.classes)[papers.labels.values[test]]

    shown = [bar.all("b")[0].text for bar in page.root.all("div", "score")]
    by_seed = [[fit.test for fit in result.fits], result.text_only, result.majority]
    values = [[s[name] for s in seeds] for name in ("micro_f1", "macro_f1") for seeds in by_seed]
    assert shown == [f"{percent(np.mean(v))} ± {100 * np.std(v):.1f}" for v in values]
    assert f"epoch {result.fits[0].best_epoch} of 12" in page.sections["training"].text

    by_class = page.root.rows("by-class")
    names = [row[0].text for row in by_class]
    matrix = [[int(cell.text or 0) for cell in row] for row in page.root.rows("matrix")]
    assert matrix == confusion_matrix(truth, answers.label, labels=names).tolist()
    assert np.trace(matrix) / len(test) == pytest.approx(result.fits[0].test["micro_f1"])
    f1 = f1_score(truth, answers.label, labels=names, average=None)
    assert [row[4].text for row in by_class] == list(map(percent, f1))

    worst = answers[answers.label != truth].nlargest(20, "confidence")
    mistakes = page.root.rows("mistakes")
    assert len(mistakes) > 3
    assert [row[0].all("bdi")[0].text for row in mistakes] == list(worst.id)
    assert [row[0].all("p")[0].text for row in mistakes] == [papers.text[n] for n in worst.index]
    assert [row[3].text for row in mistakes] == list(map(percent, worst.confidence))
    [drawn] = page.root.all("div", "map")[0].all("svg")[:1]
    assert len(drawn.all("use")) == len(test)
    assert len(drawn.all("circle", "ring")) == (answers.label != truth).sum()


def test_suggested_links_show_each_ends_own_text_where_types_share_ids():
    graph = topics()
    papers = graph.nodes["paper"]
    authors = Nodes(papers.ids[:30], [f"biography number{n % 3}x" for n in range(30)])
    writes = Edges(np.stack([np.arange(150) % 30, np.arange(150)]))
    graph = Graph({"paper": papers, "author": authors}, {("author", "writes", "paper"): writes})
    result, page = fitted(graph, ssda_gcn.recipe)

    suggested = zoo.load(result.folder).suggested_edges(graph, 15)

    assert set(suggested.action) == {"add", "drop"}
    shown = [(a.all("p")[0].text, b.all("p")[0].text) for a, _, b, _ in page.root.rows("links")]
    assert shown == [
        (authors.text[int(link.source[1:])], papers.text[int(link.target[1:])])
        for link in suggested.itertuples()
    ]


def test_keywords_stand_beside_their_texts_and_their_markup_stays_text(llm_server):
    llm_server.respond = lambda body: (
        "x<img src=x>y, " + ", ".join(re.findall(r"word\d+x", body["messages"][-1]["content"]))
    )
    server = {"llm": "mock", "llm-url": llm_server.url, "features.max_characters": 40}

    result, page = fitted(topics(), lme_gcn.recipe, **server)

    section = page.sections["features"]
    samples = section.rows("keywords")
    assert len(samples) == 12
    for node, keywords in samples:
        markup, *words = (tag.text for tag in keywords.all("span"))
        assert (markup, bool(words)) == ("x<img src=x>y", True)
        assert set(words) <= set(node.all("p")[0].text.split())
    assert not page.root.all("img")
    assert section.rows("stages")
    assert "max_characters" in section.all("aside")[0].text
    assert "Text only" in page.sections["scores"].text
    assert result.text_only[0]["micro_f1"] > result.majority[0]["micro_f1"] + 0.1


def test_multilabel_runs_count_partly_right_nodes_instead_of_a_matrix():
    graph = topics(300, 4, multilabel=True)
    result, page = fitted(graph)
    test, predictor = NodeDataModule(graph).split.test, zoo.load(result.folder)
    chosen = predictor.decide(predictor.scores(graph)).to_numpy()[test]
    exact = (chosen == graph.nodes["paper"].labels.values[test]).all(axis=1).sum()

    [outcomes] = page.sections["classes"].all("table", "counts")
    counts = [int(row.all("td")[1].text) for row in outcomes.all("tr")]

    assert (counts[0], sum(counts)) == (exact, len(test))
    assert not page.root.all("table", "matrix")


def test_hundreds_of_classes_and_long_texts_leave_the_page_small_and_its_counts_whole():
    graph = topics(4600, 460)
    texts = [text + " 很长的文本" * 100 for text in graph.nodes["paper"].text]
    result, page = fitted(with_papers(graph, text=texts), **{"trainer.max_epochs": 2})

    matrix = [[int(cell.text or 0) for cell in row] for row in page.root.rows("matrix")]

    assert (np.shape(matrix), np.sum(matrix)) == ((30, 30), 920)
    assert sum(int(row[1].text) for row in page.root.rows("by-class")) == 920
    assert "a random 800 of the 920 test nodes" in page.sections["embeddings"].text
    assert (result.folder / "report.html").stat().st_size < 400_000


@pytest.mark.parametrize("recipe", [classify.recipe, ssda_gcn.recipe], ids=lambda r: r.name)
def test_thirty_identical_nodes_without_links_and_one_epoch_give_a_report(recipe):
    graph = with_papers(replace(topics(30, 2), edges={}), text=["same words"] * 30)

    _, page = fitted(graph, recipe, **{"trainer.max_epochs": 1})

    assert "has no links" in page.sections["data"].text
    assert "links" not in page.sections
    assert "the 30 labelled nodes" in page.sections["embeddings"].text
    assert not [e for e in page.root.all() if "nan%" in e.attributes.values()]


def test_without_own_features_the_baseline_is_the_majority_class_and_the_page_says_so():
    result, page = fitted(with_papers(topics(), text=None))

    assert result.text_only == result.majority
    assert "no text-only baseline" in page.sections["scores"].text
    assert not page.root.all("div", "rival")


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_baseline_matches_a_tuned_logistic_regression(multilabel):
    scores, data = baseline(topics(3000, 12, multilabel=multilabel))
    papers, split = data.graph.nodes["paper"], data.split
    x, y = papers.x, papers.labels.values

    def score(model, rows):
        return f1_score(y[rows], model.predict(x[rows]), average="micro")

    peers = [LogisticRegression(C=c, max_iter=500) for c in (0.1, 1, 10, 100)]
    peers = map(OneVsRestClassifier, peers) if multilabel else peers
    peer = max(
        (m.fit(x[split.train], y[split.train]) for m in peers), key=lambda m: score(m, split.val)
    )

    assert scores["micro_f1"] > score(peer, split.test) - 0.02
    assert scores["micro_f1"] > majority_scores(papers.labels, split)["micro_f1"] + 0.3


def test_the_baseline_is_chosen_without_the_test_labels():
    graph = topics(400, 2)
    scores, data = baseline(graph)
    labels = graph.nodes["paper"].labels
    flipped = labels.values.copy()
    flipped[data.split.test] ^= 1

    opposite, _ = baseline(with_papers(graph, labels=replace(labels, values=flipped)))

    assert opposite["micro_f1"] == pytest.approx(1 - scores["micro_f1"])


@pytest.mark.parametrize("features", ["links+tfidf", "tfidf+links", "tfidf+links+given"])
def test_the_baseline_leaves_out_features_that_list_neighbours(features):
    graph = topics(300)
    topic, rng = graph.nodes["paper"].labels.values, np.random.default_rng(1)
    noise = with_papers(
        graph,
        text=list(map(str, rng.permutation(graph.nodes["paper"].text))),
        x=rng.normal(size=(300, 3)),
    )
    telling = {("paper", "in", "shelf"): Edges(np.stack([np.arange(300), topic]))}
    shelves = {"shelf": Nodes(["a", "b", "c"])}

    assert baseline(Graph(noise.nodes | shelves, telling), features)[0]["micro_f1"] < 0.5
    worded = with_papers(noise, text=[f"subject{n}x" for n in topic])
    assert baseline(Graph(worded.nodes | shelves, telling), features)[0]["micro_f1"] == 1


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
def test_the_baseline_is_scored_as_the_model_is_where_classes_are_absent(seed, kind):
    rng, multilabel = np.random.default_rng(seed), kind == "multilabel"
    both = rng.binomial(1, 0.1, (2, 6, 9)) if multilabel else rng.integers(9, size=(2, 6))
    flags = [as_flags(Labels(tuple("abcdefghi"), values), np.arange(6)) for values in both]

    scores = Tally.of(*flags).scores(multilabel)

    assert scores == pytest.approx(f1_scores(both[0], Labels(tuple("abcdefghi"), both[1])))
