"""The LightningDataModules of the graph language models."""
