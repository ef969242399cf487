"""Constraining what a local model writes, token by token."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence

Speller = Callable[[str], tuple[int, ...]]
"""Gives the tokens of a piece of text that follows a word, such as " graph" or ","."""


class Guide(ABC):
    """Says which tokens may come next in one reply. The model takes the likeliest of them."""

    vocabulary: Collection[int]
    """Every token that it may ever allow. No other is scored."""
    most_tokens: int
    """A bound on the reply's length."""

    @abstractmethod
    def allowed(self) -> Mapping[int, float]:
        """The tokens that may come next, and what to add to their logits; none at the end."""

    @abstractmethod
    def advance(self, token: int) -> None:
        """Take one of the allowed tokens."""

    def draft(self) -> Sequence[int]:
        """Guess the next few tokens. A right guess saves passes, and no guess changes the reply."""
        return ()

    @property
    @abstractmethod
    def text(self) -> str:
        """The reply so far."""

    @property
    @abstractmethod
    def finished(self) -> bool:
        """Whether the reply could not have gone on, even with higher limits."""
