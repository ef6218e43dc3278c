# The squared coefficients of the scaled basis.
kind: ridge
strength: auto  # or a number, or one for each term by name
criterion: auto  # REML where it applies; or loo: exact leave-one-out under l2, else five folds
