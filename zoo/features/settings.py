"""The settings of every feature pipeline."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from zoo.errors import InputError, require_choice, require_within
from zoo.llm.settings import Device, LLMSettings

NAMES = (
    "auto", "tfidf", "keywords", "keywords_dense", "sbert", "lme_prop", "glance", "given", "links",
    "encoder",
)  # fmt: skip

Decoding = Literal["auto", "grounded", "free"]
Prompt = Literal["default", "thesis"]
KeywordUnit = Literal["word", "phrase"]
AnchorChoice = Literal["pagerank", "random"]
AnchorTerms = Literal["keywords", "tfidf"]
PropOutput = Literal["terms", "embedding"]
PropStart = Literal["svd", "random"]
PropQueries = Literal["rotating", "fixed"]

_CHOICES = {
    "decoding": Decoding,
    "prompt": Prompt,
    "keyword_unit": KeywordUnit,
    "embedding_device": Device,
    "anchor_choice": AnchorChoice,
    "anchor_terms": AnchorTerms,
    "prop_output": PropOutput,
    "prop_start": PropStart,
    "prop_queries": PropQueries,
}


@dataclass(frozen=True)
class FeatureSettings:
    """How nodes become numbers."""

    name: str = "auto"
    """tfidf (words), keywords (the words of an LLM's keywords), keywords_dense (their mean
    embedding), sbert (the text's embedding), lme_prop (a few anchors' keywords, spread by a small
    GNN), glance (their embeddings, spread along the links), given (the graph's own numbers), links
    (neighbours' ids), encoder (the text's embedding by a trained graph language model), or several
    joined with +. auto takes tfidf and given wherever they apply, and links if neither does."""
    max_terms: int = 5000
    """How many of a node type's most frequent terms tfidf keeps, and lme_prop of all types'."""
    min_documents: int = 2
    """In how many texts a term must occur. A term of one text alone can only be memorised."""
    raw: bool = False
    """Leave the graph's own numbers, and keywords' counts and means, as they are, instead of
    weighting or standardising them."""
    max_link_width: int = 20_000
    """The most columns that links uses. Beyond that, neighbours share columns."""
    llm: LLMSettings = field(default_factory=LLMSettings)
    """The language model that chooses keywords."""
    num_keywords: int = 20
    """The most keywords of one text (the thesis's K)."""
    decoding: Decoding = "auto"
    """grounded lets the LLM write only phrases of the text; free lets it write anything. auto is
    grounded for a local model and free for a server."""
    prompt: Prompt = "default"
    """How the LLM is asked for keywords."""
    document_noun: str = "text"
    """What the prompt calls a text, such as "product review"."""
    max_characters: int = 6000
    """How much of a text the LLM is shown."""
    max_failures: int = 0
    """How many texts may go without keywords because the LLM keeps failing on them."""
    max_keyword_terms: int = 3000
    """How many of a node type's most frequent terms keywords keeps."""
    keyword_unit: KeywordUnit = "word"
    """Whether a term of keywords is one word of a keyword, or a whole one."""
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The sentence-transformers model of sbert, keywords_dense and glance: a name or a folder."""
    embedding_revision: str | None = None
    """Its branch, tag or commit."""
    embedding_device: Device = "auto"
    """Where it runs. auto takes a CUDA GPU if there is one."""
    anchor_ratio: float = 0.1
    """The share of the texts that lme_prop and glance show to their language model."""
    anchor_choice: AnchorChoice = "pagerank"
    """Which texts those are. random is a control."""
    anchor_terms: AnchorTerms = "keywords"
    """What lme_prop spreads. tfidf is the control that asks no LLM."""
    num_neighbors: int = 5
    """How many of the most similar anchors each text hears."""
    prop_structure: bool = True
    """Let the Prop-GNN hear linked nodes."""
    prop_semantic: bool = True
    """Let it hear the most similar anchors."""
    prop_gate: bool = True
    """Weigh its channels by a gate, instead of summing them."""
    prop_width: int = 128
    """The width of its one layer."""
    prop_output: PropOutput = "terms"
    """terms adds the keywords that it predicts to the text's own TF-IDF. embedding is its layer's
    output, as in the thesis."""
    prop_start: PropStart = "svd"
    """Its first weights: the main directions of the texts' TF-IDF, or random ones."""
    prop_queries: PropQueries = "rotating"
    """Which anchors it learns to predict: others at each step, with a fifth kept to validate; or
    that fifth itself, as the thesis is written."""
    prop_epochs: int = 50
    """The most epochs that it trains for, of up to four updates each."""
    prop_patience: int | None = 10
    """Stop after this many epochs without a better validation loss; null never stops early."""
    prop_learning_rate: float = 1e-3
    """Its Adam step size."""
    glance_hops: int = 2
    """How many links far glance spreads the anchors' embeddings."""
    encoder: str | None = None
    """For the features encoder: the run of a graph language model, such as graphformers."""
    encoder_revision: str | None = None
    """The hash of its settings and weights. A run records it."""

    def __post_init__(self) -> None:
        for part in self.parts:
            require_choice("features", part, NAMES)
        if len(set(self.parts)) < len(self.parts):
            raise InputError(f"The features {self.name!r} repeat a name. Give each one once.")
        if "auto" in self.parts and len(self.parts) > 1:
            raise InputError(
                f"The features {self.name!r} join auto with others. "
                "Use auto alone, or name every part, as in tfidf+given."
            )
        if "encoder" in self.parts and not self.encoder:
            raise InputError(
                "The features encoder need a trained graph language model. Give its run's folder "
                "as --features.encoder RUN."
            )
        for setting in ("max_terms", "min_documents", "max_link_width", "max_keyword_terms"):
            require_within(f"features.{setting}", getattr(self, setting), 1)
        require_within("features.max_failures", self.max_failures, 0)
        require_within("features.num_keywords", self.num_keywords, 1, 200)
        require_within("features.max_characters", self.max_characters, 20, 100_000)
        require_within("features.anchor_ratio", self.anchor_ratio, 0, 1, ends="(]")
        require_within("features.num_neighbors", self.num_neighbors, 1, 100)
        require_within("features.prop_width", self.prop_width, 2, 2048)
        require_within("features.prop_epochs", self.prop_epochs, 1)
        require_within("features.prop_patience", self.prop_patience, 1)
        require_within("features.prop_learning_rate", self.prop_learning_rate, 0, 1, ends="(]")
        require_within("features.glance_hops", self.glance_hops, 1, 10)
        for setting, choices in _CHOICES.items():
            require_choice(f"features.{setting}", getattr(self, setting), get_args(choices))
        if self.decoding == "grounded" and self.llm.url is not None:
            raise InputError(
                "Grounded decoding steers a model token by token, which a server does not allow. "
                "Use the decoding free, or a local model."
            )

    @property
    def parts(self) -> tuple[str, ...]:
        """The names that ``+`` joins."""
        return tuple(part.strip() for part in self.name.split("+"))

    @property
    def grounded(self) -> bool:
        """Whether the LLM may write only phrases of the text."""
        return self.decoding == "grounded" or (self.decoding == "auto" and self.llm.url is None)

    @property
    def heard_anchors(self) -> int:
        """How many similar anchors the Prop-GNN hears, which is none without that channel."""
        return self.num_neighbors if self.prop_semantic else 0
