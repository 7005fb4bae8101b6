"""Fits, bands, span selection and STL on plain arrays, written once for every container."""
