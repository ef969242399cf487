"""LME: features from the keywords that a language model chooses (thesis chapter 4)."""
