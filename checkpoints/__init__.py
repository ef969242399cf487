"""The home of pretrained weights and their catalogue; data only."""
