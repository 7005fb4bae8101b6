"""Labels off and labels back on, for each kind of container. No numerics."""
