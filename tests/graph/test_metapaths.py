from collections import Counter

import numpy as np
import pytest

from zoo.errors import InputError
from zoo.graph import Relation, Schema
from zoo.graph.instances import Hop, Routes
from zoo.graph.metapaths import PATHS_PER_TYPE, derive_metapaths, parse_metapaths


def schema_of(*relations, featureless=()):
    relations = tuple(Relation(*text.split()) for text in relations)
    types = [name for relation in relations for name in (relation.source, relation.target)]
    return Schema({name: 0 if name in featureless else 5 for name in types}, relations, ("a", "b"))


def derived(schema, start):
    return [str(path) for path in derive_metapaths(schema) if path.start == start]


IMDB = schema_of("M by D", "M stars A", featureless="DA")
DBLP = schema_of("A writes P", "P uses T", "P in V", featureless="V")
BOOKS = schema_of("book writer co-author", "co-author editor book", "book in co")


@pytest.mark.parametrize(
    ("schema", "start", "expected"),
    [
        (IMDB, "M", ["M-D-M", "M-A-M"]),
        (IMDB, "D", ["D-M-D", "D-M-A-M-D"]),
        (IMDB, "A", ["A-M-A", "A-M-D-M-A"]),
        (DBLP, "A", ["A-P-A", "A-P-T-P-A", "A-P-V-P-A"]),
        (schema_of("P by A", "P on S"), "P", ["P-A-P", "P-S-P"]),
        (schema_of("U knows U"), "U", ["U-U", "U-U-U"]),
        (schema_of("A writes P", "P cites P"), "A", ["A-P-A", "A-P-P-A"]),
        (
            schema_of("U buys I", "I viewed U"),
            "U",
            ["U-[buys]-I-[buys]-U", "U-[viewed]-I-[viewed]-U"],
        ),
    ],
)
def test_derived_paths_are_the_customary_ones(schema, start, expected):
    assert derived(schema, start) == expected


def test_a_type_far_from_any_features_gets_a_path_to_them():
    chain = schema_of("P by A", "A in L", "L in C", featureless="ALC")

    assert derived(chain, "C") == ["C-L-C", "C-L-A-L-C", "C-L-A-P"]


def test_many_relations_give_few_paths_that_still_follow_them_all():
    schema = schema_of(*(f"{'PQRS'[n % 4]} r{n} {'PQRS'[n // 4 % 4]}" for n in range(200)))

    paths = derive_metapaths(schema)

    assert max(Counter(path.start for path in paths).values()) == PATHS_PER_TYPE
    for relation in schema.relations:
        assert any(path.steps[0].follows(relation) for path in paths)


@pytest.mark.parametrize("schema", [IMDB, DBLP, BOOKS])
def test_paths_read_back_from_their_names(schema):
    paths = derive_metapaths(schema)

    assert parse_metapaths(schema, [str(path) for path in paths]) == paths


def test_a_step_follows_the_relation_it_names_or_else_all():
    paths = parse_metapaths(BOOKS, ["book-[editor]-co-author", "book-co-author"])

    followed = [[r.name for r in BOOKS.relations if path.steps[0].follows(r)] for path in paths]

    assert followed == [["editor"], ["writer", "editor"]]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["book-coauthor"], "Unknown node type.*'coauthor'. Did you mean 'co-author'"),
        (["book-co-"], "Unknown node type.*''"),
        (["book-[edits]-co-author"], "Unknown relation.*'edits'.*writer, editor"),
        (["book-book"], "no relation joins them. From 'book', go to: co-author, co"),
        (["book"], "not a meta-path"),
        (["[in]-book-co"], "not a meta-path"),
        (["co-book"], "No meta-path starts at 'book'"),
        ([], "No meta-path starts at 'book'"),
    ],
)
def test_bad_paths_are_refused_with_a_remedy(texts, message):
    with pytest.raises(InputError, match=message):
        parse_metapaths(BOOKS, texts)


def sample_instances(hops, keys, cap, live=None):
    return Routes(hops, len(keys), cap, live).sample(np.arange(len(keys)), keys, cap)


def keys_of(count, seed=0):
    return np.random.default_rng(seed).integers(-(2**63), 2**63, count)


def there_and_back(ends, num_papers, num_authors):
    links = np.arange(ends.shape[1])
    return [
        Hop.from_links(ends, links, num_papers, keys_of(num_authors, seed=1)),
        Hop.from_links(ends[::-1], links, num_authors, keys_of(num_papers)),
    ]


def listed(instances):
    return list(zip(map(tuple, instances.nodes.T), map(tuple, instances.links.T), strict=True))


@pytest.fixture
def ends():
    return np.stack(np.nonzero(np.random.default_rng(0).random((20, 12)) < 0.15))


def enumerate_walks(ends, length, live):
    walks = [((paper,), ()) for paper in range(20)]
    for position in range(length):
        here, there = ends[::-1] if position % 2 else ends
        walks = [
            ((*nodes, there[link]), (*links, link))
            for nodes, links in walks
            for link in np.flatnonzero((here == nodes[-1]) & live)
        ]
    return walks


@pytest.mark.parametrize("cap", [1, 3, 10, 10_000])
@pytest.mark.parametrize("length", [0, 1, 2, 4])
def test_each_node_gets_distinct_instances_up_to_the_cap(ends, length, cap):
    live = np.arange(ends.shape[1]) % 5 > 0
    everything = enumerate_walks(ends, length, live)
    counts = np.bincount([nodes[0] for nodes, _ in everything], minlength=20)

    sample = sample_instances((there_and_back(ends, 20, 12) * 2)[:length], keys_of(20), cap, live)

    assert set(listed(sample)) <= set(everything)
    assert len(set(listed(sample))) == sample.rowptr[-1]
    assert np.array_equal(np.diff(sample.rowptr), np.minimum(counts, cap))
    assert np.array_equal(sample.nodes[0], np.arange(20).repeat(np.diff(sample.rowptr)))
    assert sample.complete == (counts.max() <= cap)


def test_dead_ends_take_up_none_of_the_cap():
    to_authors = Hop.from_links(
        np.stack([np.zeros(50, int), np.arange(50)]), np.arange(50), 1, keys_of(50)
    )
    to_labs = Hop.from_links(np.array([[17], [0]]), np.array([50]), 50, keys_of(1))

    sample = sample_instances([to_authors, to_labs], keys_of(1), cap=1)

    assert listed(sample) == [((0, 17, 0), (17, 50))]


def test_near_misses_are_the_instances_with_one_dead_link(ends):
    hops, live = there_and_back(ends, 20, 12), np.arange(ends.shape[1]) % 3 > 0
    everything = sample_instances(hops, keys_of(20), 1000)

    sample = sample_instances(hops, keys_of(20), 1000, live).with_near_misses(everything, live)

    expected = [walk for walk in listed(everything) if (~live[list(walk[1])]).sum() <= 1]
    assert sorted(listed(sample)) == sorted(expected)
    assert np.array_equal(sample.nodes[0], np.arange(20).repeat(np.diff(sample.rowptr)))


def test_a_hub_is_sampled_evenly_and_displaces_no_rare_neighbour():
    # All papers share author 0, which makes 10^15 instances. Each pair of papers shares another.
    count = 100_000
    papers = np.arange(count)
    ends = np.hstack([np.stack([papers, 0 * papers]), np.stack([papers, 1 + papers // 2])])
    hops = there_and_back(ends, count, 1 + count // 2)

    sample = sample_instances(hops * 2, keys_of(count), cap=8)

    start, author, middle, *_ = sample.nodes
    assert (np.bincount(start[author > 0]) == 4).all()
    # Four fair draws per paper give counts that are close to Poisson's.
    drawn = np.bincount(middle[author == 0], minlength=count)
    assert drawn.var() == pytest.approx(4, rel=0.1)
