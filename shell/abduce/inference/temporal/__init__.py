"""Filtering, smoothing and prediction in networks that run through time."""
