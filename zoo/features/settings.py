"""The settings of every feature pipeline."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from zoo.errors import InputError, require_choice, require_within
from zoo.llm.settings import Device, LLMSettings

NAMES = ("auto", "tfidf", "keywords", "keywords_dense", "sbert", "given", "links")

Decoding = Literal["auto", "grounded", "free"]
Prompt = Literal["default", "thesis"]
KeywordUnit = Literal["word", "phrase"]


@dataclass(frozen=True)
class FeatureSettings:
    """How nodes become numbers."""

    name: str = "auto"
    """tfidf (words), keywords (the words of an LLM's keywords), keywords_dense (their mean
    embedding), sbert (the text's embedding), given (the graph's own numbers), links (neighbours'
    ids), or several joined with +. auto takes tfidf and given wherever they apply, and links if
    neither does."""
    max_terms: int = 5000
    """How many of a node type's most frequent terms tfidf keeps."""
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
    max_keyword_terms: int = 3000
    """How many of a node type's most frequent terms keywords keeps."""
    keyword_unit: KeywordUnit = "word"
    """Whether a term of keywords is one word of a keyword, or a whole one."""
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The sentence-transformers model of sbert and keywords_dense: a name or a folder."""
    embedding_revision: str | None = None
    """Its branch, tag or commit."""
    embedding_device: Device = "auto"
    """Where it runs. auto takes a CUDA GPU if there is one."""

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
        for setting in ("max_terms", "min_documents", "max_link_width", "max_keyword_terms"):
            require_within(f"features.{setting}", getattr(self, setting), 1)
        require_within("features.num_keywords", self.num_keywords, 1, 200)
        require_within("features.max_characters", self.max_characters, 20)
        require_choice("features.decoding", self.decoding, get_args(Decoding))
        require_choice("features.prompt", self.prompt, get_args(Prompt))
        require_choice("features.keyword_unit", self.keyword_unit, get_args(KeywordUnit))
        require_choice("features.embedding_device", self.embedding_device, get_args(Device))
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
