"""Read a container, run a task on it, and label the results. No numerics."""
