"""Closed-form baselines and neural methods."""
