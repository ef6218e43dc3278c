# Try linear, additive, pairwise and kernel models, and take the simplest of the best.
kind: auto
inputs: null  # by default, all
budget: 1.0  # estimated work: 1 is a minute or two on two cores, for each fit
