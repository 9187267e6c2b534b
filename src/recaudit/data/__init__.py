"""Immutable values that describe a release, and the one way to turn them into model input."""
