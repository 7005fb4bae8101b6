"""Users' arguments, checked and typed: options, dtypes, durations, and x as numbers."""
