# Fit on most rows, and test on the rest.
kind: holdout
share: 0.2
groups: null  # a column whose equal values stay together
order: null  # a column of times, or true for the rows' own order
