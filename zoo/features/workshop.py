"""What the featurizers of one fit or transform share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zoo.features.account import Account
from zoo.features.keywords.extraction import Extraction, extract
from zoo.features.settings import FeatureSettings
from zoo.graph import Layout


class OpenModels(dict[Any, Any]):
    """Pretrained models that stay in memory between calls. A copy or pickle starts empty."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()


@dataclass(frozen=True, eq=False)
class Workshop:
    """Lets featurizers use one another's work, and tell of their own."""

    models: OpenModels
    layout: Layout | None = None
    train: np.ndarray | None = None
    """The training rows of the target type, if known."""
    account: Account = field(default_factory=Account)
    extractions: dict[str, Extraction] = field(default_factory=dict)
    """By node type: of all texts in a fit, and of the unseen ones in a transform."""
    anchor_keywords: dict[str, list[list[str]]] = field(default_factory=dict)
    """By node type, a list for each node, which is empty unless the node is an anchor."""
    reserved_keywords: int = 0

    def extract(
        self, texts: list[str], settings: FeatureSettings, *, keep_loaded: bool = False
    ) -> Extraction:
        """Get the texts' keywords, and put their cost on the account."""
        done = extract(texts, settings, keep_loaded=keep_loaded, reserve=self.reserved_keywords)
        self.account.llm_tokens += done.needed_tokens
        return done
