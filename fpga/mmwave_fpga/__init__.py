"""Hardware that runs a trained beam predictor."""
