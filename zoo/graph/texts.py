"""Telling texts from blanks, and from one another."""

from collections.abc import Collection

import numpy as np
import xxhash


def written(texts: Collection[str]) -> np.ndarray:
    """Flag the texts that are not blank."""
    return np.fromiter((bool(text.strip()) for text in texts), bool, len(texts))


def hash_texts(texts: Collection[str], seed: int = 0) -> np.ndarray:
    """64 bits for each text, the same on every machine."""
    digests = (xxhash.xxh3_64_intdigest(t.encode(errors="surrogatepass"), seed) for t in texts)
    return np.fromiter(digests, np.uint64, len(texts))
