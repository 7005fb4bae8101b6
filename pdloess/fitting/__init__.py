"""From plain arrays to curves: batches of series, robust rounds, gaps and the span."""
