"""Bringing the counts of earlier reviews to the current model."""
