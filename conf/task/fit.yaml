# Fit a model, measure its held-out error, save it, and log the run.
kind: fit
