"""What the recipes of graph language models share."""
