"""The parts of SSDA: predicting, proposing and flipping links, and reconstructing features."""
