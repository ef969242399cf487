"""IMDB by the rules of Fu et al., MAGNN (WWW 2020), optionally with TMDB's plot summaries."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer

from datamodules.files import read_table
from zoo.graph import Edges, Graph, Labels, Nodes, Relation
from zoo.graph.edge_nodes import distinct_ids

GENRES = ("Action", "Comedy", "Drama")


def read(metadata: Path, summaries: Path | None = None) -> Graph:
    """Read movies, with keywords as text and as counts, and featureless directors and actors."""
    movies = read_table(metadata, ["movie_title", "genres"])
    movies["label"] = movies.genres.map(_label)
    usable = (movies.director_name != "") & (movies.actor_1_name != "") & (movies.label >= 0)
    movies = movies[usable].reset_index(drop=True)

    text = movies.plot_keywords.str.replace("|", ", ").tolist()
    counts = csr_array(CountVectorizer(min_df=2, dtype=np.float32).fit_transform(text))
    if summaries is not None:
        plots = _match_summaries(movies, read_table(summaries, ["title", "overview"]))
        text = [f"{plot}\n{keywords}".strip() for plot, keywords in zip(plots, text, strict=True)]
    ids = distinct_ids(
        f"{title.strip()} ({year})" if year else title.strip()
        for title, year in zip(movies.movie_title, movies.title_year, strict=True)
    )
    directors, directed_by = _people(movies[["director_name"]])
    actors, starring = _people(movies[["actor_1_name", "actor_2_name", "actor_3_name"]])
    return Graph(
        nodes={
            "movie": Nodes(ids, text, counts, Labels(GENRES, movies.label.to_numpy(copy=True))),
            "director": directors,
            "actor": actors,
        },
        edges={
            Relation("movie", "directed_by", "director"): directed_by,
            Relation("movie", "stars", "actor"): starring,
        },
    )


def _label(genres: str) -> int:
    return next((GENRES.index(genre) for genre in genres.split("|") if genre in GENRES), -1)


def _people(columns: pd.DataFrame) -> tuple[Nodes, Edges]:
    """Make nodes of the sorted distinct names in some columns, and link each movie to its own."""
    names = columns.to_numpy()
    named = names != ""
    people, ids = pd.factorize(names[named], sort=True)
    return Nodes(ids.tolist()), Edges(np.stack([named.nonzero()[0], people]))


def _match_summaries(movies: pd.DataFrame, tmdb: pd.DataFrame) -> list[str]:
    """Give each movie the one summary with its title and, within one, its year; or else ""."""
    wanted = pd.DataFrame(
        {"key": movies.movie_title.map(_title_key), "year": pd.to_numeric(movies.title_year)}
    )
    offered = pd.concat(
        pd.DataFrame(
            {
                "key": tmdb[column].map(_title_key),
                "released": pd.to_numeric(tmdb.release_date.str[:4]),
                "summary": tmdb.overview.str.split().str.join(" "),
            }
        )
        for column in ("title", "original_title")
    )
    pairs = wanted.reset_index(names="movie").merge(offered, on="key")
    pairs = pairs[((pairs.year - pairs.released).abs() <= 1) & (pairs.summary != "")]
    unique = pairs.drop_duplicates(["movie", "summary"]).drop_duplicates("movie", keep=False)
    return unique.set_index("movie").summary.reindex(movies.index, fill_value="").tolist()


def _title_key(title: str) -> str:
    return "".join(filter(str.isalnum, title.casefold()))
