# Least absolute deviations: the most robust to outliers.
kind: l1
