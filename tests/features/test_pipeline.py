import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, issparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

from zoo import InputError
from zoo.features import FeatureSettings, Pipeline, build
from zoo.graph import Edges, Graph, Labels, Nodes


def table(text=None, x=None, edges=None):
    count = len(text) if text is not None else x.shape[0] if x is not None else np.max(edges) + 1
    links = {} if edges is None else {("row", "to", "row"): Edges(np.array(edges).T)}
    return Graph({"row": Nodes([str(row) for row in range(count)], text, x)}, links)


def features(graph, name="auto", **options):
    return build(FeatureSettings(name, **options)).fit(graph).transform(graph).nodes["row"].x


def dense(x):
    return x.toarray() if issparse(x) else x


def norms(x):
    return np.linalg.norm(dense(x), axis=1)


def terms(*texts, min_documents=1, **options):
    settings = FeatureSettings("tfidf", min_documents=min_documents, **options)
    pipeline = build(settings).fit(table(list(texts)))
    return pipeline.state["row"]["tfidf"]["terms"]


def random_graph(kind, seed=0):
    rng = np.random.default_rng(seed)
    words = ["graphs", "graph", "the", "Nodes,", "图神经", "edge-wise", "café"]
    text = [" ".join(rng.choice(words, rng.integers(5))) for _ in range(30)]
    x = {
        "counts": csr_array(rng.poisson(0.2, (30, 12))),
        "signed": csr_array(rng.normal(size=(30, 12)) * (rng.random((30, 12)) < 0.2)),
        "dense": rng.normal(5, 3, (30, 4)) * (rng.random((30, 1)) < 0.8),
    }[kind]
    return table(text, x, rng.integers(30, size=(40, 2)))


KINDS = ["counts", "signed", "dense"]


class TestTfidf:
    def test_equals_scikit_learn_on_the_same_terms(self):
        rng = np.random.default_rng(0)
        text = [" ".join(f"w{n}" for n in rng.zipf(1.5, rng.integers(30))) for _ in range(50)]

        expected = TfidfVectorizer(vocabulary=terms(*text, max_terms=20)).fit_transform(text)

        np.testing.assert_allclose(
            features(table(text), max_terms=20, min_documents=1).toarray(),
            expected.toarray(),
            atol=1e-6,
        )

    def test_folds_case_drops_stop_words_and_stems(self):
        found = terms("The PONIES, a pony's running-shoes; isn't ﬁne_tuned (2024) x")

        assert found == ["poni", "2024", "fine", "run", "shoe", "tune"]

    def test_keeps_the_most_frequent_terms_whatever_the_order_of_rows(self):
        rows = ["zebra zebra", "pear", "fig"]

        assert terms(*rows, max_terms=2) == terms(*rows[::-1], max_terms=2) == ["zebra", "fig"]

    @pytest.mark.parametrize(
        ("text", "expected"),
        [
            ("图神经网络。用GPU训练", {"神经", "网络", "图", "gpu", "训练"}),
            ("グラフを学ぶ", {"グラ", "学"}),
            ("그래프를", {"그래", "래프"}),
            ("ภาษาไทย", {"ภา", "ไท"}),
            ("हिन्दी भाषा।", {"हिन्दी", "भाषा"}),
            ("Графовые СЕТИ", {"графовые", "сети"}),
            ("شبكة عصبية", {"شبكة", "عصبية"}),
            ("cafe\u0301", {"café"}),
        ],
    )
    def test_reads_any_script(self, text, expected):
        assert expected <= set(terms(text))

    def test_by_default_a_term_of_one_text_is_left_out_however_often_it_occurs(self):
        pipeline = build().fit(table(["zebra zebra zebra fig", "figs pear"]))

        assert pipeline.state["row"]["tfidf"]["terms"] == ["fig"]

    def test_unseen_words_and_missing_text_give_blank_rows(self):
        pipeline = build().fit(table(["graph text", "graph text"]))

        unseen = pipeline.transform(table(["zebra", "", "graphs zebra"]))
        textless = pipeline.transform(table(edges=[(0, 1)]))

        assert norms(unseen.nodes["row"].x).tolist() == [0, 0, 1]
        assert norms(textless.nodes["row"].x).tolist() == [0, 0]

    @settings(max_examples=50, derandomize=True, deadline=None, database=None)
    @given(st.lists(st.text(), max_size=5))
    def test_any_text_gives_rows_of_norm_one_or_zero(self, text):
        lengths = norms(features(table(["graph", "graph", *text])))

        assert (np.isclose(lengths, 1) | (lengths == 0)).all()


class TestGiven:
    @pytest.mark.parametrize("container", [np.array, csr_array])
    def test_counts_are_sparse_and_weighted_as_by_scikit_learn(self, container):
        counts = np.random.default_rng(0).poisson(0.1, (40, 15))

        x = features(table(x=container(counts)))

        expected = TfidfTransformer().fit_transform(counts).toarray()
        np.testing.assert_allclose(x.toarray(), expected, atol=1e-6)

    @pytest.mark.parametrize("container", [np.array, csr_array])
    def test_dense_numbers_are_standardised_over_the_rows_that_are_not_blank(self, container):
        numbers = np.random.default_rng(0).normal([1e9, 0, -4], [1, 1e-3, 50], (100, 3))
        numbers[:70] = 0

        x = features(table(x=container(numbers)))

        assert isinstance(x, np.ndarray)
        assert not x[:70].any()
        np.testing.assert_allclose(x[70:].mean(axis=0), 0, atol=1e-5)
        np.testing.assert_allclose(x[70:].std(axis=0), 3**-0.5, rtol=1e-4)

    def test_a_measurement_beside_one_hot_flags_drowns_neither(self):
        prices = np.linspace(1000, 9000, 20)
        x = features(table(x=np.column_stack([prices, np.eye(10)[np.arange(20) % 10]]))).toarray()

        np.testing.assert_allclose(x[:, 0] / x[0, 0], prices / 1000, rtol=1e-5)
        assert x[:, 1:].max(axis=1).min() > 0.5
        assert np.mean(norms(x) ** 2) == pytest.approx(1)

    @pytest.mark.parametrize("x", [np.ones((3, 2)), np.array([[1], [2], [3]])])
    def test_standardising_makes_no_row_blank(self, x):
        assert norms(features(table(x=x))).all()

    @pytest.mark.parametrize("kind", KINDS)
    def test_raw_numbers_keep_their_values(self, kind):
        graph = random_graph(kind)

        x = features(graph, "given", raw=True)

        np.testing.assert_allclose(dense(x), dense(graph.nodes["row"].x), rtol=1e-6)

    def test_another_width_is_refused(self):
        with pytest.raises(InputError, match="3 numbers each, but the features were fitted on 2"):
            build().fit(table(x=np.eye(2))).transform(table(x=np.eye(3)))


class TestLinks:
    def test_equals_tfidf_of_the_undirected_adjacency(self):
        x = features(table(edges=[(0, 1), (1, 0), (0, 1), (2, 0), (0, 4), (1, 2)]))

        adjacency = [[0, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
        expected = TfidfTransformer().fit_transform(adjacency).toarray()
        np.testing.assert_allclose(x.toarray(), expected, atol=1e-6)

    def test_a_bounded_width_leaves_no_linked_node_blank(self):
        x = features(table(edges=[(row, row + 1) for row in range(50)]), max_link_width=8)

        assert x.shape == (51, 8)
        np.testing.assert_allclose(norms(x), 1, rtol=1e-6)

    def test_neighbours_are_known_by_id(self):
        graph = table(edges=[(0, 1), (1, 2), (2, 3)])
        twin = Edges(np.array([[0, 0], [1, 2]]))
        other = Graph({"row": Nodes(["new", "1", "unseen"])}, {("row", "to", "row"): twin})

        x = build().fit(graph).transform(other).nodes["row"].x

        np.testing.assert_array_equal(x.toarray()[0], features(graph).toarray()[0])


class TestPipeline:
    def test_auto_takes_what_each_type_has(self):
        text, x = ["red fox", "fox, red"], np.array([[1.0, 5, 2], [2, 3, 4]])
        graph = Graph(
            {
                "both": Nodes(["a", "b"], text, x),
                "text": Nodes(["a", "b"], text, np.zeros((2, 9))),
                "numbers": Nodes(["a", "b"], ["", "the"], x),
                "neither": Nodes(["a"]),
                "empty": Nodes([], [], np.zeros((0, 4))),
            },
            {("both", "to", "neither"): Edges(np.array([[0], [0]]))},
        )

        def widths(name):
            return list(build(name).fit_transform(graph).schema.widths.values())

        assert widths("auto") == widths("tfidf+given") == [5, 2, 3, 0, 0]
        assert widths("tfidf") == [2, 2, 0, 0, 0]
        assert widths("links") == [1, 0, 0, 1, 0]

    def test_joined_rows_have_unit_norm_even_if_one_part_is_blank(self):
        x = csr_array([[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 0]])

        joined = features(table(["fox", "", "fox", ""], x))

        np.testing.assert_allclose(norms(joined), [1, 1, 1, 0], rtol=1e-6)

    @pytest.mark.parametrize("kind", KINDS)
    @pytest.mark.parametrize("name", ["tfidf", "given", "links", "tfidf+given+links"])
    def test_state_survives_json_and_gives_the_fitted_features(self, kind, name):
        graph, pipeline = random_graph(kind), build(name)
        fitted = pipeline.fit_transform(graph).nodes["row"].x
        arrays = []

        def store(array):
            assert array.dtype.kind in "iuf"
            arrays.append(array)
            return {"array": len(arrays) - 1}

        saved = json.dumps([asdict(pipeline.settings), pipeline.state], default=store)
        options, state = json.loads(
            saved, object_hook=lambda entry: arrays[entry["array"]] if "array" in entry else entry
        )
        restored = Pipeline(FeatureSettings(**options), state).transform(graph).nodes["row"].x

        for x in (fitted, restored):
            assert x.dtype == np.float32
            assert type(x) is np.ndarray or (type(x) is csr_array and x.has_canonical_format)
        np.testing.assert_allclose(dense(restored), dense(fitted), atol=1e-7)

    @pytest.mark.parametrize("kind", KINDS)
    def test_a_row_does_not_depend_on_the_others(self, kind):
        graph = random_graph(kind)
        rows, pipeline = graph.nodes["row"], build()
        together = dense(pipeline.fit_transform(graph).nodes["row"].x)

        for row in range(len(rows)):
            alone = pipeline.transform(table([rows.text[row]], rows.x[[row]])).nodes["row"].x
            np.testing.assert_allclose(dense(alone)[0], together[row], atol=1e-7)

    @pytest.mark.parametrize("kind", KINDS)
    def test_labels_play_no_part_and_the_input_is_left_alone(self, kind):
        graph = random_graph(kind)
        labels = Labels(("a", "b"), np.arange(30) % 2)
        labelled = replace(graph, nodes={"row": replace(graph.nodes["row"], labels=labels)})

        ours, theirs = (dense(features(g, "tfidf+given+links")) for g in (graph, labelled))

        np.testing.assert_array_equal(ours, theirs)
        untouched = random_graph(kind).nodes["row"].x
        np.testing.assert_array_equal(dense(graph.nodes["row"].x), dense(untouched))

    @pytest.mark.parametrize(
        ("name", "graph", "message"),
        [
            ("tfidf", table(x=np.eye(2)), "'tfidf' need text"),
            ("tfidf+given", table(["fox", "fox"]), "'given' need numbers"),
            ("links", table(["fox"]), "'links' need edges"),
            ("auto", table(["", "the"]), "no text, numbers or edges"),
        ],
    )
    def test_features_that_cannot_apply_are_refused(self, name, graph, message):
        with pytest.raises(InputError, match=message):
            build(name).fit(graph)

    def test_transform_needs_a_fit_on_the_same_types(self):
        with pytest.raises(RuntimeError, match="Call fit"):
            build().transform(table(["fox"]))
        with pytest.raises(InputError, match="without 'other' nodes"):
            build().fit(table(["fox", "fox"])).transform(Graph({"other": Nodes(["a"], ["fox"])}))

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"name": "tf-idf"}, "Did you mean 'tfidf'"),
            ({"name": "tfidf+"}, "Unknown features ''"),
            ({"name": "given+given"}, "repeat"),
            ({"name": "auto+links"}, "auto alone"),
            ({"max_terms": 0}, "max_terms is 0.* at least 1"),
            ({"max_link_width": -3}, "max_link_width is -3.* at least 1"),
        ],
    )
    def test_bad_settings_are_refused(self, options, message):
        with pytest.raises(InputError, match=message):
            FeatureSettings(**options)
