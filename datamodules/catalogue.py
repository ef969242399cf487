"""The built-in data sets, as data. Listing them must stay quick, so this imports no reader."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RemoteFile:
    """A file at a pinned URL."""

    path: str
    """Where it is kept, within the data folder."""
    url: str
    sha256: str | None
    """None if no checksum is known. The reader then checks what it can."""
    unpacked: str | None = None
    """For an archive, a folder in it. If that lies in the archive's place, its parent is read."""


@dataclass(frozen=True)
class Source:
    """Some files, and the function that reads them."""

    reader: str
    """``module:function`` within ``datamodules.readers``. Its last arguments are the files."""
    files: tuple[RemoteFile, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """A built-in data set."""

    description: str
    graph: Source
    published_split: Source | None = None
    """Its reader takes the target nodes, then the files."""
    ogb: bool = False
    """Whether its graph always carries the published split, and takes its text from a file."""
    text_file: RemoteFile | None = None
    """The text file to take if the user gives none."""


_GITHUB = "https://raw.githubusercontent.com"
_DEEPWALK = f"{_GITHUB}/phanein/deepwalk/6e6dff245e4692e9bea47e9017c1034e51afbf29"
_GAUG = f"{_GITHUB}/zhao-tong/GAug/4091bbdee953c4cb9ad493379deec086ee67b53c"
_GRAPHPROMPTER = f"{_GITHUB}/franciscoliu/graphprompter/60d75b059dd8ca52a4d78eedcdcf1174de842036"
_HGB_COPY = f"{_GITHUB}/Gcjh/HP-HGCL/e477d14d5162e890e0a6901baac36e0ed4cafda6"
_LANE = f"{_GITHUB}/xhuang31/LANE/93afd69f23dc5160694dbf0fa212b2b02b3d6e41"
_MAGAZINES_COPY = f"{_GITHUB}/LJ171/WebMiningProject/2369631dbacdd79cda4936a8b743cb4f8a4c5333"
_MAGNN = f"{_GITHUB}/cynricfu/MAGNN/b8557f58ae04a7fe3e7a9fde64ea87c81b331efe"
_OGB = "https://snap.stanford.edu/ogb/data"
_TMDB_COPY = f"{_GITHUB}/raushan1info/NLP/865cebd90643b508d633bfd9b8e837c2b26bfe0f"
_REVIEWS_COPY = f"{_GITHUB}/YuYue525/AI6122_hw1/19751c1cdde81fd4e29a414ff608f33274988aa3"
_VIS_COPY = f"{_GITHUB}/john-guerra/visPubNetwork/75a42c00f11936ee8db0e09cc793dfad3a0589f8"

_MOVIES = RemoteFile(
    "imdb/movie_metadata.csv",
    f"{_MAGNN}/data/raw/IMDB/movie_metadata.csv",
    "74e4a9af314eea255147a6d48a5678ad7d0be3cb8ba3fdb819ef6edddb36e2ca",
)
_ACM = RemoteFile(
    "acm/hgb/ACM.zip",
    f"{_HGB_COPY}/data/ACM.zip",
    "787766fef7526310321b8ac94eb220209c0876a536f6603640d812220ca62134",
)
_MAGNN_SPLIT = Source("magnn:read_split")

DATASETS: dict[str, Dataset] = {
    "api-docs": Dataset(
        "SciPy's and scikit-learn's docstrings, by subpackage; needs no download",
        Source("api_docs:read"),
    ),
    "imdb": Dataset(
        "4,278 movies with plot keywords, directors and actors; 3 genres",
        Source("imdb:read", (_MOVIES,)),
        _MAGNN_SPLIT,
    ),
    "imdb-plots": Dataset(
        "imdb with plot summaries as well",
        Source(
            "imdb:read",
            (
                _MOVIES,
                RemoteFile(
                    "imdb/tmdb_5000_movies.csv.zip",
                    f"{_TMDB_COPY}/tmdb_5000_movies.csv.zip",
                    "6088a85da2a511dbe7b135dbff4009a83bc0b8044a7f7e37cdb69ecd255570df",
                ),
            ),
        ),
        _MAGNN_SPLIT,
    ),
    "acm": Dataset(
        "3,025 papers with abstracts, authors and subjects; 3 fields",
        Source("acm:read", (_ACM,)),
        Source("acm:read_split", (_ACM,)),
    ),
    "dblp": Dataset(
        "4,057 authors with their papers' titles, terms and venues; 4 fields; academic use only",
        Source(
            "dblp:read",
            (
                RemoteFile(
                    "dblp/hgb/DBLP.zip",
                    f"{_HGB_COPY}/data/DBLP.zip",
                    "0d3ea4a74399f9cd3e83af206e8e0b67e1844fe2c8463b424189884dd58ad7c8",
                ),
                RemoteFile(
                    "dblp/author_label.txt",
                    f"{_MAGNN}/data/raw/DBLP/author_label.txt",
                    "0930fc9116caccc64e6a07a54164dfc9d2e21c9ed6e620f464a2b687b6e88281",
                ),
                RemoteFile(
                    "dblp/paper.txt",
                    f"{_MAGNN}/data/raw/DBLP/paper.txt",
                    "61081bcd7fc02db8cd8544cddd20155d3da6145dc3d07f03b5cecb343328ab27",
                ),
                RemoteFile(
                    "dblp/conf.txt",
                    f"{_MAGNN}/data/raw/DBLP/conf.txt",
                    "7919a4189af47982dcae4d7cd1c9b04ba52e82eca389e2578fd28468b0237ef6",
                ),
                RemoteFile(
                    "dblp/paper_author.txt",
                    f"{_MAGNN}/data/raw/DBLP/paper_author.txt",
                    "8d5e93dd298b4ab5ac9e800405599a0ccad250f16028efe78b3e7e1ac16fde74",
                ),
                RemoteFile(
                    "dblp/paper_conf.txt",
                    f"{_MAGNN}/data/raw/DBLP/paper_conf.txt",
                    "43dfb296928f09d71b1e938fa34b952e1c7e280dd06d2b1e3ef8c5d5762beb86",
                ),
            ),
        ),
        _MAGNN_SPLIT,
    ),
    "blogcatalog": Dataset(
        "5,196 bloggers with keyword counts and friendships; 6 categories",
        Source(
            "social:read_attributed",
            (
                RemoteFile(
                    "blogcatalog/BlogCatalog.mat",
                    f"{_LANE}/BlogCatalog.mat",
                    "886e1d8dec043588247ef7188fe6459f2ba657b6b9211d73f255d28b42f06b0c",
                ),
            ),
        ),
        Source(
            "gaug:read_split",
            (
                RemoteFile(
                    "blogcatalog/gaug/blogcatalog_tvt_nids.pkl",
                    f"{_GAUG}/data/graphs/blogcatalog_tvt_nids.pkl",
                    "36fefb7c7a3389e96d84b7c48df7822bc6c252097418631e4b5bc1d9757e9a3e",
                ),
            ),
        ),
    ),
    "blogcatalog-multilabel": Dataset(
        "10,312 bloggers with friendships and no features; several of 39 interests each",
        Source(
            "social:read_multilabel",
            (
                RemoteFile(
                    "blogcatalog-multilabel/blogcatalog.mat",
                    f"{_DEEPWALK}/example_graphs/blogcatalog.mat",
                    "d4f4fb89ce1ccd4b7e2a183386c000773cc9362cc61f1be5b246a6d9c259da8f",
                ),
            ),
        ),
    ),
    "flickr": Dataset(
        "7,575 users with tag counts and contacts; 9 groups",
        Source(
            "social:read_attributed",
            (
                RemoteFile(
                    "flickr/Flickr.mat",
                    f"{_LANE}/Flickr.mat",
                    "1493f3f261395b232dd37845beae9215c0abccc9d63902a3cc0af7fd4f0972cd",
                ),
            ),
        ),
        Source(
            "gaug:read_split",
            (
                RemoteFile(
                    "flickr/gaug/flickr_tvt_nids.pkl",
                    f"{_GAUG}/data/graphs/flickr_tvt_nids.pkl",
                    "6efe71c84acdefb4108296d1b0070653ad721ed68750b487f632dc11165fd943",
                ),
            ),
        ),
    ),
    "citeseer": Dataset(
        "3,186 papers with abstracts and citations; 6 topics",
        Source(
            "citeseer:read",
            (
                RemoteFile(
                    "citeseer/citeseer_texts.txt",
                    f"{_GRAPHPROMPTER}/dataset/citeseer_orig/citeseer_texts.txt",
                    "9070723640766aaa09875ce72397a4325feecac968ed9fb44152820b651f1f17",
                ),
                RemoteFile(
                    "citeseer/citeseer.cites",
                    f"{_GRAPHPROMPTER}/dataset/citeseer_orig/citeseer.cites",
                    "cd9730630eaaa745058c2cd2cce6b9afb79ca71278a479aebec55f4cf5eb7f30",
                ),
            ),
        ),
    ),
    "vispubdata": Dataset(
        "2,752 IEEE VIS papers with abstracts, authors and citations; 3 conferences",
        Source(
            "vispubdata:read",
            (
                RemoteFile(
                    "vispubdata/IEEE VIS papers 1990-2015 - Main dataset.csv",
                    f"{_VIS_COPY}/IEEE%20VIS%20papers%201990-2015%20-%20Main%20dataset.csv",
                    "93e7823f3cd73a2d95957f215ea20242d656fe814f3cb445fa62d301aa2f014f",
                ),
            ),
        ),
    ),
    "amazon-instruments": Dataset(
        "10,261 reviews as edges with text between users and products; 5 ratings",
        Source(
            "amazon:read",
            (
                RemoteFile(
                    "amazon-instruments/reviews_Musical_Instruments_5.json.gz",
                    f"{_REVIEWS_COPY}/SourceCode/gz_files/reviews_Musical_Instruments_5.json.gz",
                    "03f9cc27ae13a454cb4ea6cb620fb10546cc1194ef921441d1c5f34addff2748",
                ),
            ),
        ),
    ),
    "amazon-magazines": Dataset(
        "2,320 magazines with descriptions and brands, bought and viewed together; by category",
        Source(
            "amazon:read_items",
            (
                RemoteFile(
                    "amazon-magazines/meta_Magazine_Subscriptions.json.gz",
                    f"{_MAGAZINES_COPY}/data/meta_Magazine_Subscriptions.json.gz",
                    "147cb78dac0f9ce04849b196e2e13cad6a504bff45d53500b7a1fe8121d91595",
                ),
            ),
        ),
    ),
    "ogbn-arxiv": Dataset(
        "169,343 arXiv papers with abstracts and citations; 40 subjects",
        Source(
            "ogb:read_arxiv",
            (RemoteFile("ogbn-arxiv/arxiv.zip", f"{_OGB}/nodeproppred/arxiv.zip", None, "raw"),),
        ),
        ogb=True,
        text_file=RemoteFile(
            "ogbn-arxiv/titleabs.tsv.gz", f"{_OGB}/misc/ogbn_arxiv/titleabs.tsv.gz", None
        ),
    ),
    "ogbn-mag": Dataset(
        "736,389 papers, their authors and fields; 349 venues; text by --text-file",
        Source(
            "ogb:read_mag",
            (RemoteFile("ogbn-mag/mag.zip", f"{_OGB}/nodeproppred/mag.zip", None, "raw"),),
        ),
        ogb=True,
    ),
}
