"""DataArrays and Datasets, in memory or lazy."""
