"""The public signatures, and the results that they return."""
