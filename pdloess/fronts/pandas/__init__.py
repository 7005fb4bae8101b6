"""Series and DataFrames."""
