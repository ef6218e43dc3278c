# The absolute coefficients of the scaled columns. It sets some exactly to zero.
kind: lasso
strength: auto  # or a number, or one for each term by name
criterion: auto  # five folds
