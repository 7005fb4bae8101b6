"""The public verbs: ``.loess`` on pandas and xarray objects, and functions for arrays."""
