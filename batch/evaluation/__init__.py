"""Measuring a model on labelled reviews."""
