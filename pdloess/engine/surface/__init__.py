"""Local regression on several predictors."""
