"""Models of the errors, estimated from residuals. Nothing here fits a curve."""
