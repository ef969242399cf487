"""Tuning a recipe with Optuna: the space, the study, its workers and its results."""
