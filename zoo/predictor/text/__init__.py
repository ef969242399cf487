"""Trained graph language models: their checkpoints, and predicting with them."""
