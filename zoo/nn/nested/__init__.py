"""Graph language models: one encoder, whose layers also attend to tokens made from the graph."""
