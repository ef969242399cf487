"""The commands behind every published figure; see docs/results.md."""
