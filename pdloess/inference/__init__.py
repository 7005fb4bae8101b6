"""Intervals, changes and summaries of fitted curves."""
