"""The settings of every feature pipeline."""

from dataclasses import dataclass

from zoo.errors import InputError, require_choice, require_within

NAMES = ("auto", "tfidf", "given", "links")


@dataclass(frozen=True)
class FeatureSettings:
    """How nodes become numbers."""

    name: str = "auto"
    """tfidf (words), given (the graph's own numbers), links (neighbours' ids), or several joined
    with +. auto takes tfidf and given wherever they apply, and links if neither does."""
    max_terms: int = 5000
    """How many of a node type's most frequent terms tfidf keeps."""
    min_documents: int = 2
    """In how many texts a term must occur. A term of one text alone can only be memorised."""
    raw: bool = False
    """Leave the graph's own numbers as they are, instead of weighting or standardising them."""
    max_link_width: int = 20_000
    """The most columns that links uses. Beyond that, neighbours share columns."""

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
        for setting in ("max_terms", "min_documents", "max_link_width"):
            require_within(f"features.{setting}", getattr(self, setting), 1)

    @property
    def parts(self) -> tuple[str, ...]:
        """The names that ``+`` joins."""
        return tuple(part.strip() for part in self.name.split("+"))
