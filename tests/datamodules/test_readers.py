"""Each reader, on invented rows in the published layouts, quirks included."""

import pickle
from io import BytesIO

import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

import datamodules
from zoo import InputError


def links(graph, name):
    [(relation, edges)] = [item for item in graph.edges.items() if item[0].name == name]
    sources, targets = graph.nodes[relation.source].ids, graph.nodes[relation.target].ids
    return sorted((sources[source], targets[target]) for source, target in edges.index.T)


def label_names(nodes):
    return [nodes.labels.classes[value] for value in nodes.labels.values]


def tabbed(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def matlab(**variables):
    buffer = BytesIO()
    savemat(buffer, variables)
    return buffer.getvalue()


MOVIES = """\
director_name,actor_2_name,genres,actor_1_name,movie_title,actor_3_name,plot_keywords,title_year
Zed,Bo,Action|Comedy|Drama,Al,Moon Raid\xa0,Cy,moon|moon base|heist,2001
,Bo,Drama,Al,No Director\xa0,Cy,moon,2002
Al,,Comedy|Drama,NA,"Oh, Brother!\xa0   ",,heist|goat,1999
Zed,Bo,Horror,Al,Wrong Genre\xa0,Cy,goat,2003
Zed,Bo,Drama,,No Lead\xa0,Cy,goat,2003
Zed,Bo,Action|Comedy|Drama,Al,Moon Raid\xa0,Cy,moon,2001
Zed,,Crime|Drama,Bo,Silence\xa0,,,
Zed,,Drama,Bo,Twice\xa0,,,2010
"""
SUMMARIES = """\
title,original_title,release_date,overview,genres
MOON RAID,MOON RAID,2002-01-05,"Thieves fly
far.",Action
Moon Raid,Moon Raid,1960-01-05,An older film.,Action
Ach Bruder,Oh Brother,1999-03-01,Two siblings.,Comedy
Silence,Silence,,No date on either side.,Drama
Twice,Twice,2010-01-01,One candidate.,Drama
Twice,Twice,2011-01-01,Another candidate.,Drama
"""


def test_imdb_follows_magnns_rules(install):
    install("imdb", {"movie_metadata.csv": MOVIES.encode()})

    graph = datamodules.load("imdb")

    movies = graph.nodes["movie"]
    assert movies.ids == [
        "Moon Raid (2001)", "Oh, Brother! (1999)", "Moon Raid (2001) #2", "Silence", "Twice (2010)"
    ]  # fmt: skip
    assert label_names(movies) == ["Action", "Comedy", "Action", "Drama", "Drama"]
    assert movies.text == ["moon, moon base, heist", "heist, goat", "moon", "", ""]
    assert movies.x.toarray().tolist() == [[1, 2], [1, 0], [0, 1], [0, 0], [0, 0]]
    assert graph.nodes["director"].ids == ["Al", "Zed"]
    assert graph.nodes["actor"].ids == ["Al", "Bo", "Cy", "NA"]
    assert graph.schema.widths == {"movie": 2, "director": 0, "actor": 0}
    assert ("Oh, Brother! (1999)", "Al") in links(graph, "directed_by")
    assert [actor for movie, actor in links(graph, "stars") if movie[0] == "O"] == ["NA"]


def test_imdb_plots_adds_the_one_summary_that_fits_title_and_year(install, zipped):
    summaries = zipped({"tmdb_5000_movies.csv": SUMMARIES})
    install(
        "imdb-plots", {"movie_metadata.csv": MOVIES.encode(), "tmdb_5000_movies.csv.zip": summaries}
    )

    assert datamodules.load("imdb-plots").nodes["movie"].text == [
        "Thieves fly far.\nmoon, moon base, heist",
        "Two siblings.\nheist, goat",
        "Thieves fly far.\nmoon",
        "",
        "",
    ]


def test_magnns_split_has_400_training_and_400_validation_nodes(install):
    rows = "".join(f"Zed,,Drama,Al,Film {number},,moon,2000\n" for number in range(900))
    install("imdb", {"movie_metadata.csv": (MOVIES.partition("\n")[0] + "\n" + rows).encode()})

    split = datamodules.load("imdb", published_split=True).nodes["movie"].split

    assert (len(split.train), len(split.val), len(split.test)) == (400, 400, 100)


@pytest.fixture
def acm(install, zipped):
    members = {
        "node.dat": tabbed(
            (0, "'\"Joins\"  G&#246;del &lt; us'", 0, "1,0,1"),
            (1, "'  No title, only users' needs'", 0, "0,0,0"),
            (2, "'Radios'", 0, "0,12,0.5"),
            (3, "'Mining'", 0, "10,0,0"),
            (4, "Wei Wang", 1, "1,1,1"),
            (5, "Wei Wang", 1, "1,1,1"),
            (6, "H.2", 2, "1,1,1"),
            (7, "join", 3),
        ),
        "link.dat": tabbed(
            *[(0, 1, 0, 1.0), (1, 0, 1, 1.0), (0, 5, 2, 1.0), (2, 4, 2, 1.0), (5, 0, 3, 1.0)],
            *[(4, 2, 3, 1.0), (1, 6, 4, 1.0), (6, 1, 5, 1.0), (0, 7, 6, 1.0), (7, 0, 7, 1.0)],
        ),
        "label.dat": tabbed((2, "", 0, 1), (0, "", 0, 0), (3, "", 0, 2)),
        "label.dat.test": tabbed((1, "", 0, 2)),
    }
    install("acm", {"ACM.zip": zipped({f"ACM/{name}": text for name, text in members.items()})})


def test_acm_keeps_papers_authors_and_subjects(acm):
    graph = datamodules.load("acm")

    papers = graph.nodes["paper"]
    assert papers.text[:2] == ['"Joins" Gödel < us', "No title, only users' needs"]
    assert papers.x.toarray().tolist() == [[1, 0, 1], [0, 0, 0], [0, 12, 0.5], [10, 0, 0]]
    assert label_names(papers)[:3] == ["Database", "Data Mining", "Wireless Communication"]
    assert graph.schema.widths == {"paper": 3, "author": 0, "subject": 0}
    assert len(graph.edges) == 2
    assert links(graph, "written_by") == [("paper 0", "Wei Wang #2"), ("paper 2", "Wei Wang")]
    assert links(graph, "about") == [("paper 1", "H.2")]


def test_a_published_split_is_used_only_on_request(acm):
    assert datamodules.load("acm").nodes["paper"].split is None

    split = datamodules.NodeDataModule("acm", split="published").split

    assert split.test.tolist() == [1]
    assert len(split.val) == 1
    assert sorted([*split.train, *split.val]) == [0, 2, 3]


def test_dblp_keeps_the_labelled_authors_in_id_order(install, zipped):
    benchmark = {
        "DBLP/node.dat": tabbed(
            *[(0, "", 0, "1,0"), (1, "", 0, "0,1")],
            *[(2, "", 1, "1,0,0"), (3, "", 1, "0,2,0"), (4, "", 1, "0,0,1")],
            *[(5, "null", 2, "-0.5,1e-1"), (6, "curve", 2, "0.25,2.0"), (7, "", 3), (8, "", 3)],
        ),
        "DBLP/link.dat": tabbed(
            (0, 2, 0, 1.0), (2, 6, 1, 1.0), (4, 5, 1, 1.0), (2, 7, 2, 1.0), (6, 2, 4, 1.0)
        ),
        "__MACOSX/DBLP/._node.dat": "junk",
    }
    tables = {
        "author_label.txt": tabbed((100, 3, "Null Nan"), (9, 0, "Ada")),
        "paper.txt": tabbed((70, "null"), (8, "Bézier curves"), (9, "Unread"), (30, '"Why" not')),
        "conf.txt": tabbed((1, "AAAI"), (20, "SIGIR"), (3, "SIGMOD ")),
        "paper_author.txt": tabbed((70, 100), (8, 9), (8, 55), (9, 55), (30, 100), (30, 9)),
        "paper_conf.txt": tabbed((9, 1), (8, 3), (70, 20), (30, 3)),
    }
    contents = {name: text.encode("gbk") for name, text in tables.items()}
    install("dblp", contents | {"DBLP.zip": zipped(benchmark)})

    graph = datamodules.load("dblp")

    assert graph.schema.widths == {"author": 2, "paper": 3, "term": 2, "venue": 0}
    assert graph.nodes["author"].ids == ["Ada", "Null Nan"]
    assert label_names(graph.nodes["author"]) == ["Database", "Information Retrieval"]
    assert graph.nodes["paper"].text == ["Bézier curves", '"Why" not', "null"]
    np.testing.assert_allclose(graph.nodes["term"].x.toarray(), [[-0.5, 0.1], [0.25, 2]])
    assert links(graph, "written_by") == [
        ("paper 30", "Ada"), ("paper 30", "Null Nan"), ("paper 70", "Null Nan"), ("paper 8", "Ada")
    ]  # fmt: skip
    assert links(graph, "mentions") == [("paper 70", "null"), ("paper 8", "curve")]
    assert links(graph, "published_in") == [
        ("paper 30", "SIGMOD"), ("paper 70", "SIGIR"), ("paper 8", "SIGMOD")
    ]  # fmt: skip


PATH = csc_array([[0.0, 1, 0], [1, 0, 1], [0, 1, 0]])
ATTRIBUTED = matlab(
    Network=PATH,
    Attributes=csc_array([[700.0, 0], [0, 0], [1, 2]]),
    Label=np.array([[2], [1], [2]], np.uint8),
)


@pytest.mark.parametrize(("name", "file"), [("blogcatalog", "BlogCatalog"), ("flickr", "Flickr")])
def test_social_networks_have_counts_and_a_pickled_split(install, name, file):
    parts = pickle.dumps([np.array([2]), np.array([0]), np.array([1])], protocol=3)
    install(name, {f"{file}.mat": ATTRIBUTED, f"{name}_tvt_nids.pkl": parts})

    graph = datamodules.load(name, published_split=True)

    users = graph.nodes["user"]
    assert users.labels.values.tolist() == [1, 0, 1]
    assert users.x.toarray().tolist() == [[700, 0], [0, 0], [1, 2]]
    assert len(links(graph, "knows")) == 4
    assert [*users.split.train, *users.split.val, *users.split.test] == [2, 0, 1]


def test_a_split_file_cannot_run_code(install, tmp_path):
    class MakesFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    install("flickr", {"Flickr.mat": ATTRIBUTED, "flickr_tvt_nids.pkl": pickle.dumps(MakesFile())})

    with pytest.raises(InputError, match="only arrays"):
        datamodules.load("flickr", published_split=True)
    assert not (tmp_path / "made").exists()


def test_multilabel_blogcatalog_has_flags_and_no_features(install):
    flags = [[1, 1], [0, 1], [1, 0]]
    contents = matlab(network=PATH, group=csc_array(flags, dtype=float))
    install("blogcatalog-multilabel", {"blogcatalog.mat": contents})

    graph = datamodules.load("blogcatalog-multilabel")

    assert graph.nodes["user"].labels.values.tolist() == flags
    assert graph.schema.multilabel
    assert graph.schema.widths == {"user": 0}


def test_citeseer_drops_self_loops_repeats_and_papers_without_text(install):
    texts = "007\nTabs\tand\x0cform\u2028feeds\nML\nsmith99\nAgents...\nAgents\n7\nAlone\nML"
    cites = tabbed(("007", "smith99"), ("smith99", "007"), ("7", "7"), ("gone", "007"))
    install("citeseer", {"citeseer_texts.txt": texts.encode(), "citeseer.cites": cites.encode()})

    graph = datamodules.load("citeseer")

    assert graph.nodes["paper"].ids == ["007", "smith99", "7"]
    assert label_names(graph.nodes["paper"]) == ["ML", "Agents", "ML"]
    assert links(graph, "cites") == [("007", "smith99"), ("smith99", "007")]
