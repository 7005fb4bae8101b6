"""Seasonal decomposition: rows onto a grid, through STL, and back."""
