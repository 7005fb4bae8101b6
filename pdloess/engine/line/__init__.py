"""Windows and solvers for one predictor. `smoother` is the way in."""
