"""Local weighted least squares on sorted floats. Nothing here knows labels or dates."""
